package apikey

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	day = 24 * time.Hour
	// longestNotice is how long before a key expires that we warn of it, unless half its life is less.
	longestNotice = 7 * day
	longestLife   = 100 * 365 * day
)

var (
	beginsWithYear = regexp.MustCompile(`^\d{4}-`)
	monthsOrYears  = regexp.MustCompile(`^(\d{1,3})\s*(?:(mo|months?)|y|yrs?|years?)$`)
)

// parseExpiry reads a time, a length of time from now, or "never", for which it returns nil.
func parseExpiry(typed string, now time.Time) (*time.Time, error) {
	if input.Fold(typed) == "never" {
		return nil, nil
	}
	at, err := readExpiry(typed, now)
	switch {
	case err != nil:
		return nil, err
	case !at.After(now):
		return nil, fault.Invalid("expires_at", "must be in the future; %s has passed", timetext.Minute(*at))
	case at.Sub(now) > longestLife:
		return nil, fault.Invalid("expires_at", "must be within 100 years; leave it out for a key that never expires")
	}
	return at, nil
}

func readExpiry(typed string, now time.Time) (*time.Time, error) {
	folded := input.Fold(typed)
	if beginsWithYear.MatchString(folded) {
		return input.Time("expires_at", typed)
	}
	if part := monthsOrYears.FindStringSubmatch(folded); part != nil {
		months, err := strconv.Atoi(part[1])
		if part[2] == "" {
			months *= 12
		}
		return new(now.AddDate(0, months, 0)), err
	}
	life, err := input.Duration("expires_at", typed, 0, longestLife)
	if err != nil {
		return nil, fault.Invalid("expires_at", "%.40q is neither a time, such as 2027-06-30 or 2027-06-30T12:00:00Z, nor a length of time, such as 90 days", typed)
	}
	return new(now.Add(life)), nil
}

// warningTime is nil for a key that never expires, and for one that was made to last a day or less.
func warningTime(made time.Time, expires *time.Time) *time.Time {
	if expires == nil || expires.Sub(made) <= day {
		return nil
	}
	return new(expires.Add(-min(longestNotice, expires.Sub(made)/2)))
}

// TakeExpiring returns keys whose warning is due, each once. The caller must warn in the same transaction.
func TakeExpiring(ctx context.Context, q *store.Queries, most int32) ([]Key, error) {
	rows, err := q.TakeKeyWarnings(ctx, most)
	if err != nil {
		return nil, fmt.Errorf("taking the keys that expire soon: %w", err)
	}
	return each.Map(rows, fromRow), nil
}
