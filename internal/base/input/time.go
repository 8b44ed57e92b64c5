package input

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// The date and the time may be separated by a space, and an offset's "+" turns
// into a space when it is not escaped in a query string.
var looseTime = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:(Z|UTC)|([-+ ])(\d\d):?(\d\d))?$`)

// Time reads an optional RFC 3339 time. A date alone is its midnight in UTC.
func Time(field, typed string) (*time.Time, error) { return TimeIn(field, typed, nil) }

// TimeIn is Time for a user whose time zone is known. A time without a zone is read in it.
func TimeIn(field, typed string, userZone *time.Location) (*time.Time, error) {
	s := strings.ToUpper(strings.TrimSpace(typed))
	if s == "" {
		return nil, nil
	}
	const date, clock, zoned = "2006-1-2", "2006-1-2T15:04:05", "2006-1-2T15:04:05Z07:00"
	layout := date
	if part := looseTime.FindStringSubmatch(s); part != nil {
		layout, s = zoned, part[1]+"T"+part[2]+cmp.Or(part[3], ":00")
		switch {
		case part[4] != "":
			s += "Z"
		case part[5] != "":
			s += strings.Replace(part[5], " ", "+", 1) + part[6] + ":" + part[7]
		case userZone != nil:
			layout = clock
		default:
			return nil, fault.Invalid(field, "%q has no time zone; add Z for UTC, or an offset such as +02:00", typed)
		}
	}
	t, err := time.Parse(layout, s)
	if err != nil {
		return nil, fault.Invalid(field, "%.60q is not a time; write it as 2027-01-04T10:00:00Z, or as 2027-01-04", typed)
	}
	if layout != zoned && userZone != nil {
		t = WhenClocksReach(t, userZone)
	}
	return new(t.UTC()), nil
}

// WhenClocksReach is the first moment at which a zone's clocks show what wall shows in UTC, or have
// passed it. time.Date may give the day before for a midnight that is skipped, and the second of one that comes twice.
func WhenClocksReach(wall time.Time, zone *time.Location) time.Time {
	const beyondAnyOffset = 24 * time.Hour
	for from := wall.Add(-beyondAnyOffset).In(zone); ; {
		_, offset := from.Zone()
		at := wall.Add(-time.Duration(offset) * time.Second)
		if at.Before(from) {
			return from
		}
		// The end is zero if the offset never changes again, and may have passed on the last day of a leap year.
		_, end := from.ZoneBounds()
		if !end.After(from) || at.Before(end) {
			return at.In(zone)
		}
		from = end
	}
}
