package worker_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// model is the rules for one delivery, in memory. It reads a policy's fields,
// but computes the gaps itself.
type model struct {
	policy       retry.Policy
	status       endpoint.Status
	delivered    bool
	attempts     int
	next, replay *owed
}

type owed struct {
	number, interruptions int
	// The due time lies between these two, which jitter sets apart.
	from, to time.Time
	lease    *worker.Lease
	// copy is true for a replay that was asked for after the event had been delivered.
	copy bool
}

func (o *owed) waiting() bool { return o != nil && o.lease == nil }
func (o *owed) sending() bool { return o != nil && o.lease != nil }

func (m *model) state() history.State {
	switch {
	case m.delivered:
		return history.Delivered
	case m.next != nil && m.status == endpoint.Paused:
		return history.Held
	case m.next != nil && m.next.number == 1:
		return history.Pending
	case m.next != nil:
		return history.Retrying
	case m.attempts > 0:
		return history.Failed
	}
	return history.Skipped
}

// String is what describe must say of the real delivery.
func (m *model) String() string {
	text := fmt.Sprintf("%s after %d attempts, endpoint %s", m.state(), m.attempts, m.status)
	if m.next != nil && !m.delivered {
		text += fmt.Sprintf(", attempt %d owed (sending: %v)", m.next.number, m.next.sending())
	}
	if m.replay != nil {
		text += fmt.Sprintf(", replay owed (sending: %v)", m.replay.sending())
	}
	return text
}

func describe(d history.Delivery) string {
	text := fmt.Sprintf("%s after %d attempts, endpoint %s", d.State, len(d.Attempts), d.Destination.Status)
	if d.Next != nil {
		text += fmt.Sprintf(", attempt %d owed (sending: %v)", d.Next.Number, d.Next.Sending)
	}
	if d.Replay != nil {
		text += fmt.Sprintf(", replay owed (sending: %v)", d.Replay.Sending)
	}
	return text
}

func (m *model) record(r worker.Result) {
	m.attempts++
	m.delivered = m.delivered || r.Outcome.Succeeded()
	automatic := r.Lease.OwedSend.Trigger == attempt.Automatic
	slot := &m.replay
	if automatic {
		slot = &m.next
	}
	sent := *slot
	*slot = nil
	switch {
	case r.Outcome.FailedWith(attempt.Interrupted) && sent.interruptions < 3:
		*slot = &owed{number: sent.number, interruptions: sent.interruptions + 1, from: r.EndedAt, to: r.EndedAt, copy: sent.copy}
	case automatic && r.Outcome.HasStatus(http.StatusGone):
		m.status = endpoint.Disabled
	case automatic && sent.number < m.policy.MaxAttempts:
		m.next = &owed{
			number: sent.number + 1,
			from:   r.EndedAt.Add(m.gap(sent.number, 1-m.policy.Jitter, r.Outcome.RetryAfter)),
			to:     r.EndedAt.Add(m.gap(sent.number, 1+m.policy.Jitter, r.Outcome.RetryAfter)),
		}
	}
	m.cancel()
}

func (m *model) gap(failed int, factor float64, asked *time.Duration) time.Duration {
	delay := m.policy.Delays[min(failed, len(m.policy.Delays))-1]
	gap := time.Duration(float64(delay) * factor).Round(time.Millisecond)
	if asked != nil && m.policy.HonorRetryAfter {
		gap = max(gap, *asked)
	}
	return min(gap, m.policy.MaxGap)
}

// cancel drops the sends of a delivered event or a disabled endpoint, unless they are in flight.
func (m *model) cancel() {
	off := m.status == endpoint.Disabled
	if m.next.waiting() && (off || m.delivered) {
		m.next = nil
	}
	if m.replay.waiting() && off {
		m.replay = nil
	}
}
