package portal_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// crowd is enough other accounts, on hosts of their own, to make an incident.
type crowd struct {
	scene  scene
	t      *testing.T
	failed []string
}

// crowdFails has each of them fail on an event, straight after a success, and an incident begin.
func (s scene) crowdFails(t *testing.T, eventType string, failure rig.Past) crowd {
	t.Helper()
	c := crowd{scene: s, t: t}
	for i := range 20 {
		scope := s.Account(fmt.Sprint("shop", i))
		e := s.Endpoint(scope, rig.NewReceiver(t).URL).ID
		s.PublishPast(scope, e, eventType, "1", time.Hour, site.PassedAt(time.Hour))
		c.failed = append(c.failed, s.PublishPast(scope, e, eventType, "1", failure.Ago, failure))
	}
	c.wantOpen(1)
	return c
}

// mend delivers their events, which ends the incident.
func (c crowd) mend() {
	c.t.Helper()
	for _, deliveryID := range c.failed {
		c.scene.AddPast(deliveryID, site.PassedAt(0))
	}
	c.wantOpen(0)
}

func (c crowd) wantOpen(incidents int) {
	c.t.Helper()
	c.scene.judge(c.t)
	if got := c.scene.Count("fleet_incidents WHERE ended_at IS NULL"); got != incidents {
		c.t.Fatalf("%d incidents are open, want %d", got, incidents)
	}
}

// judge runs the jobs that find incidents, and whom they cover.
func (s scene) judge(t *testing.T) {
	t.Helper()
	s.Must(fleet.FoldCounts(t.Context(), s.DB))
	s.Must(s.Jobs().Fleet(t.Context()))
}
