package diagnosis

import (
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// Row is one attempt of a published schedule.
type Row struct {
	Attempt int
	// Wait runs from the end of the attempt before, and Range is its span with jitter.
	// Both are empty for the first attempt. Range is also empty if there is no jitter.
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
		row := Row{Attempt: i + 2, Wait: timetext.Exact(gap), After: timetext.Exact(elapsed)}
		if least, most := p.Gap(i+1, -1, 0), p.Gap(i+1, 1, 0); least != most {
			row.Range = timetext.Exact(least) + " to " + timetext.Exact(most)
		}
		rows = append(rows, row)
	}
	return rows
}

// Rules gives the parts of a policy that its table does not show.
func Rules(p retry.Policy) string {
	rules := "Each attempt has " + timetext.Exact(p.Timeout) + " to answer."
	if p.MaxAttempts == 1 {
		return rules + " There is no retry."
	}
	if p.Jitter > 0 {
		rules += fmt.Sprintf(" Each wait varies by up to %.4g%%.", p.Jitter*100)
	}
	if !p.HonorRetryAfter {
		return rules + " Retry-After is not followed."
	}
	return rules + " Retry-After on a 429 or a 503 can lengthen a wait, up to " + timetext.Exact(p.MaxGap) + "."
}
