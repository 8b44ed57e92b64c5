package retention

import "time"

// sliceSize is how many endpoints, or accounts, a round looks at.
const sliceSize = 1000

// sweep is a place in a pass over all endpoints or all accounts. An index on the
// time of every attempt and event would make it needless, and each send slower.
type sweep struct {
	after string
	// ended is when the last pass did.
	ended time.Time
}

// advance visits the next slice. visit returns the last id in it, or "" at the end.
// A pass that has taken a hundredth of the retention period is finished at once,
// so a short period is kept as closely as a long one.
func (s *sweep) advance(now time.Time, period time.Duration, visit func(after string) (last string, err error)) error {
	hurry := now.Sub(s.ended) > period/100
	for {
		last, err := visit(s.after)
		if err != nil {
			return err
		}
		s.after = last
		if last == "" {
			s.ended = now
			return nil
		}
		if !hurry {
			return nil
		}
	}
}
