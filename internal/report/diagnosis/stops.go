package diagnosis

import (
	"strings"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/report/past"
)

var stopWords = []string{
	past.Paused:    "the endpoint was paused",
	past.Disabled:  "the endpoint was disabled",
	past.Held:      "we held sending",
	past.Suspended: "the account was suspended",
}

// stopped says for how long each cause kept anything from being sent. It needs one stop at least.
func stopped(stops past.Stops) Part {
	var clauses []string
	for cause, words := range stopWords {
		if length := stops.Of(past.Cause(cause)).Length(); length > 0 {
			clauses = append(clauses, words+" for "+timetext.Span(length))
		}
	}
	return plain(strings.Join(clauses, ", and "))
}
