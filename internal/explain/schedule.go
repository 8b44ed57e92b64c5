package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/retry"
)

// Row is one attempt of a published schedule.
type Row struct {
	Attempt int
	// Wait runs from the end of the attempt before, and Range allows for jitter.
	// Both are empty for the first attempt, and Range is without jitter.
	Wait, Range string
	// After is the time since the event, if failures take no time.
	After string
}

// Schedule tabulates a policy, for the portal and the manual alike.
func Schedule(p retry.Policy) []Row {
	rows := []Row{{Attempt: 1, After: "at once"}}
	var elapsed time.Duration
	for i, gap := range p.Gaps() {
		elapsed += gap
		row := Row{Attempt: i + 2, Wait: Exact(gap), After: Exact(elapsed)}
		if least, most := p.Gap(i+1, -1, 0), p.Gap(i+1, 1, 0); least != most {
			row.Range = Exact(least) + " to " + Exact(most)
		}
		rows = append(rows, row)
	}
	return rows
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

// Rules gives the parts of a policy that its table does not show.
func Rules(p retry.Policy) string {
	rules := "Each attempt has " + Exact(p.Timeout) + " to answer."
	if p.MaxAttempts == 1 {
		return rules + " There is no retry."
	}
	if p.Jitter > 0 {
		rules += fmt.Sprintf(" Each wait varies by up to %.4g%%.", p.Jitter*100)
	}
	if !p.HonorRetryAfter {
		return rules + " Retry-After is not followed."
	}
	return rules + " Retry-After on a 429 or a 503 can lengthen a wait, up to " + Exact(p.MaxGap) + "."
}
