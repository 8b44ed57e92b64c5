// Package timetext writes times, and lengths of time, for people to read.
package timetext

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var units = []struct {
	size time.Duration
	name string
}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}}

// Span writes a length of time in its two largest units: "1 min 42 s". The
// countdown in static/app.js writes the same.
func Span(d time.Duration) string {
	if d < time.Second {
		return Latency(max(d, 0))
	}
	d = d.Round(time.Second)
	for i, unit := range units[:len(units)-1] {
		if d < unit.size {
			continue
		}
		text := fmt.Sprintf("%d %s", d/unit.size, unit.name)
		if rest := d % unit.size / units[i+1].size; rest > 0 {
			text += fmt.Sprintf(" %d %s", rest, units[i+1].name)
		}
		return text
	}
	return fmt.Sprintf("%d s", d/time.Second)
}

// Latency writes how long a request took: "88 ms", "10.0 s".
func Latency(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// Exact writes a length of time with nothing rounded away: "3 h 3 min 30 s".
func Exact(d time.Duration) string {
	var parts []string
	for _, unit := range units[:len(units)-1] {
		if d >= unit.size {
			parts, d = append(parts, fmt.Sprintf("%d %s", d/unit.size, unit.name)), d%unit.size
		}
	}
	if d > 0 || len(parts) == 0 {
		parts = append(parts, strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64)+" s")
	}
	return strings.Join(parts, " ")
}

// Minute words a moment for a reader whose time zone is not known.
func Minute(t time.Time) string { return t.UTC().Format("15:04 UTC on 2 Jan 2006") }
