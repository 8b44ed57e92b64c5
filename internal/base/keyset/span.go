package keyset

import (
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
)

// A filter may pass over maxScanned rows for one page. The page then ends short, and says where to go on.
const maxScanned = 20_000

// Span asks for the rows between two keys, neither included, from either end.
type Span struct {
	After, Before Key
	Ascending     bool
	Limit         int32
}

// Span checks the request, and reads on from its cursor in the given direction.
func (r Request) Span(ascending bool) (Span, error) {
	window, err := r.Window()
	span := Span{Before: top, Ascending: ascending, Limit: window.Limit}
	if window.Before != top {
		span = span.past(window.Before)
	}
	return span, err
}

func (s Span) past(key Key) Span {
	if s.Ascending {
		s.After = key
	} else {
		s.Before = key
	}
	return s
}

// Within narrows a span of rows that are ordered by time. since is included and until is not. Either may be nil.
func (s Span) Within(since, until *time.Time) Span {
	if since != nil && since.After(s.After.Time()) {
		s.After = At(*since, "")
	}
	if until != nil && !until.After(s.Before.Time()) {
		s.Before = At(*until, "")
	}
	return s
}

// Run is one page of a Span, in the order in which it was read.
type Run[T any] struct {
	Items []T
	// First and Last are the keys at its two ends. They are zero if it covers no row.
	First, Last Key
	// More is true if rows follow Last. A filter may refuse all of them.
	More bool
}

// Scan says how to fill a Run.
type Scan[T any] struct {
	// Read returns the first Limit rows of a span.
	Read func(Span) ([]T, error)
	Key  func(T) Key
	// Keep is the filter. It may be nil.
	Keep func(T) bool
	// Size gives a row's bytes. A page ends once it holds MaxBytes.
	Size     func(T) int
	MaxBytes int
	// Batch is the most rows to read at once.
	Batch int32
}

// Run reads one page.
func (s Scan[T]) Run(span Span) (run Run[T], err error) {
	limit, scanned, bytes := int(span.Limit), 0, 0
	for span.Limit = min(span.Limit+1, s.Batch); ; span.Limit = min(4*span.Limit, s.Batch) {
		rows, err := s.Read(span)
		if err != nil {
			return run, err
		}
		for _, row := range rows {
			kept := s.Keep == nil || s.Keep(row)
			if run.More = scanned == maxScanned || kept && (len(run.Items) == limit || bytes >= s.MaxBytes); run.More {
				return run, nil
			}
			run.Last = s.Key(row)
			if scanned == 0 {
				run.First = run.Last
			}
			scanned++
			if kept {
				run.Items, bytes = append(run.Items, row), bytes+s.Size(row)
			}
		}
		if len(rows) < int(span.Limit) {
			return run, nil
		}
		span = span.past(run.Last)
	}
}

// Convert gives the same page with other items.
func Convert[From, To any](run Run[From], convert func(From) To) Run[To] {
	items := each.Map(run.Items, convert)
	return Run[To]{items, run.First, run.Last, run.More}
}
