package page

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/views/ui"
)

// SplitList splits on newlines and commas, and drops empty entries.
func SplitList(typed string) []string {
	entries := strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || r == '\n' })
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })
}

var groupedDigits = regexp.MustCompile(`^\d{1,3}([, ]\d{3})+$`)

// WholeNumber is nil for an empty field. What is not a number becomes -1, to be
// refused as out of range.
func WholeNumber(typed string) *int {
	typed = strings.TrimSpace(typed)
	if typed == "" {
		return nil
	}
	if groupedDigits.MatchString(typed) {
		typed = strings.NewReplacer(",", "", " ", "").Replace(typed)
	}
	n, err := strconv.Atoi(typed)
	if err != nil {
		n = -1
	}
	return &n
}

// OpenedAt is the version of the record that a form showed. It is empty if the form has none.
func (req Request) OpenedAt() version.Version {
	return version.Version(req.Request().PostFormValue(ui.VersionField))
}

// TakeTry counts one try against each limit in turn, and stops at the first that refuses it.
func TakeTry(c echo.Context, limiter *throttle.Limiter, limits ...throttle.Limit) error {
	for _, l := range limits {
		wait := limiter.Take(c.Request().Context(), l.Rule, l.Key)
		if wait == 0 {
			continue
		}
		wait = wait.Truncate(time.Second) + time.Second
		c.Response().Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		return fault.TooMany("there have been too many tries; the limit is %d in %s. Try again in %s", l.Rule.Limit, timetext.Span(l.Rule.Per), timetext.Span(wait))
	}
	return nil
}
