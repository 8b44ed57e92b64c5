package input

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
)

var (
	durationPart = regexp.MustCompile(`^(\d+(?:[.,]\d+)?|[.,]\d+)\s*([a-z]*)\.?(?:\s|,|and)*`)
	thousands    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
)

var durationUnits = []struct {
	size  time.Duration
	names string
}{
	{7 * 24 * time.Hour, "w wk wks week weeks"},
	{24 * time.Hour, "d day days"},
	{time.Hour, "h hr hrs hour hours"},
	{time.Minute, "m min mins minute minutes"},
	{time.Second, "s sec secs second seconds"},
}

// Duration reads a length of time such as "45 min", "1.5h", "1h30" or "2 days
// and 3 hours". A number alone counts in the unit bare, and is refused if that
// is zero.
func Duration(field, typed string, bare, longest time.Duration) (time.Duration, error) {
	unread := fault.Invalid(field, "%.40q is not a length of time; write it as 45 min, 2 h 30 min or 3 days", strings.TrimSpace(typed))
	var total float64
	for rest := Fold(typed); ; {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, unread
		}
		if thousands.MatchString(part[1]) {
			return 0, fault.Invalid(field, "the comma in %s could mark thousands or a fraction; leave it out, or use a point", part[1])
		}
		rest = rest[len(part[0]):]
		var unit time.Duration
		if part[2] == "" && rest == "" {
			unit = bare
		}
		for i, u := range durationUnits {
			if slices.Contains(strings.Fields(u.names), part[2]) {
				unit, bare = u.size, 0
				if i+1 < len(durationUnits) {
					bare = durationUnits[i+1].size // the 30 of "1h30"
				}
			}
		}
		n, err := strconv.ParseFloat(strings.Replace(part[1], ",", ".", 1), 64)
		if err != nil || unit == 0 {
			return 0, unread
		}
		if total += n * float64(unit); total > float64(longest) {
			return 0, fault.Invalid(field, "is past the limit of %d days", longest/(24*time.Hour))
		}
		if rest == "" {
			return time.Duration(total), nil
		}
	}
}
