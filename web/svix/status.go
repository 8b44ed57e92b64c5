package svix

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
)

// status is where a delivery or an attempt stands, in Svix's numbers.
type status int

const (
	success status = iota
	pending
	fail
	sending
	canceled
)

var statusTexts = [...]string{"success", "pending", "fail", "sending", "canceled"}

// statuses lacks Expired, for Svix has no status that says "no longer known".
var statuses = map[history.State]status{
	history.Delivered: success, history.Pending: pending, history.Held: pending, history.Retrying: sending,
	history.Failed: fail, history.Stale: canceled, history.Skipped: canceled, history.Withdrawn: canceled,
}

type statusOut struct {
	Status     status `json:"status"`
	StatusText string `json:"statusText"`
}

func (s status) out() statusOut { return statusOut{s, statusTexts[s]} }

// statusOf gives a delivery's status. Clients that do not ask for expanded statuses cannot parse canceled.
func (q query) statusOf(d history.Delivery) status {
	if statuses[d.State] == canceled && !q.expanded {
		return fail
	}
	return statuses[d.State]
}

func (q query) wants(s status) bool { return q.status == nil || status(*q.status) == s }

// statsPeriod is how far back stats look unless they are told.
const statsPeriod = 28 * 24 * time.Hour

func (s *server) endpointStats(c *call, e endpoint.Endpoint) (reply, error) {
	now, err := s.DB.Now(c.ctx)
	if err != nil {
		return reply{}, fmt.Errorf("reading the clock: %w", err)
	}
	until := *cmp.Or(c.query.until, &now)
	counts, err := history.CountStates(c.ctx, s.DB, c.scope, e, *cmp.Or(c.query.since, new(until.Add(-statsPeriod))), until)
	if err != nil {
		return reply{}, err
	}
	stats := map[string]int64{}
	for state, status := range statuses {
		stats[statusTexts[status]] += counts[state]
	}
	return answer(http.StatusOK, stats)
}
