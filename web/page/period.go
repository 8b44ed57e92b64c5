package page

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // a small container has no zone files

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/views/ui"
)

// readersZone is the time zone in the field tz, so that a shared link means the same
// to everybody, or else the one that static/app.js stored in a cookie. A frame has no cookies, and sends a header.
func readersZone(c echo.Context) (*time.Location, error) {
	if name := strings.TrimSpace(c.FormValue("tz")); name != "" {
		zone, err := time.LoadLocation(name)
		if err != nil || zone == time.Local {
			return time.UTC, fault.Invalid("tz", "%.60q is not a time zone, such as Pacific/Auckland", name)
		}
		return zone, nil
	}
	name := c.Request().Header.Get("Waybill-Zone")
	if cookie, err := c.Cookie("waybill_zone"); err == nil && name == "" {
		name = cookie.Value
	}
	if zone, err := time.LoadLocation(name); err == nil && zone != time.Local {
		return zone, nil
	}
	return time.UTC, nil
}

// Period reads a range in the reader's zone. A named range and exact bounds both
// apply, as any two filters do.
func (req Request) Period() (input.Period, error) {
	since, sinceErr := req.bound("since")
	until, untilErr := req.bound("until")
	from, to, rangeErr := req.namedRange()
	if err := cmp.Or(sinceErr, untilErr, rangeErr); err != nil {
		return input.Period{}, err
	}
	if since != nil && to != nil && !since.Before(*to) || until != nil && from != nil && !from.Before(*until) {
		return input.Period{}, fault.Invalid("range", "lies outside the exact times; choose Any time, or clear them")
	}
	if since == nil || from != nil && from.After(*since) {
		since = from
	}
	if until == nil || to != nil && to.Before(*until) {
		until = to
	}
	return input.Between(since, until), nil
}

// bound reads the field since or until. A date picker holds whole seconds and no
// offset, so a form may also carry the time that it showed. That counts while the field is unchanged.
func (req Request) bound(name string) (*time.Time, error) {
	typed, err := input.TimeIn(name, req.FormValue(name), req.Zone)
	if err != nil || typed == nil {
		return nil, err
	}
	shown, err := input.Time(name, req.FormValue(ui.ShownPrefix+name))
	if err != nil {
		return nil, err
	}
	if shown != nil && ui.PickerValue(name, *shown, req.Zone) == ui.PickerValue(name, *typed, req.Zone) {
		return shown, nil
	}
	return typed, nil
}

func (req Request) namedRange() (since, until *time.Time, err error) {
	year, month, day := req.Now.In(req.Zone).Date()
	midnight := func(days int) *time.Time {
		return new(input.WhenClocksReach(time.Date(year, month, day+days, 0, 0, 0, 0, time.UTC), req.Zone))
	}
	switch name := input.Fold(req.FormValue("range")); name {
	case "":
		return nil, nil, nil
	case "today":
		return midnight(0), nil, nil
	case "since-yesterday":
		return midnight(-1), nil, nil
	case "yesterday":
		return midnight(-1), midnight(0), nil
	default:
		length, err := input.Duration("range", name, 0, LongestOutage)
		return new(req.Now.Add(-length)), nil, err
	}
}

// UsagePeriod reads the filters of a usage page. Its dates are in UTC, as usage's days are.
func (req Request) UsagePeriod() input.Period {
	return input.Period{Since: req.QueryParam("since"), Until: req.QueryParam("until")}
}

// LongestOutage is the longest stretch of time that a page takes.
const LongestOutage = 366 * 24 * time.Hour
