package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/retry"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// historyLength is how far back the sample history goes.
const historyLength = 96 * hour

// sampleEndpoint is a scenario with the endpoint that was made for it.
type sampleEndpoint struct {
	scenario
	endpoint endpoint.Endpoint
	account  string
}

// sampleHistory collects the rows to insert.
type sampleHistory struct {
	now       time.Time
	policy    retry.Policy
	versionID int64
	vault     *vault.Vault

	events     []store.InsertSampleEventsParams
	deliveries []store.InsertSampleDeliveriesParams
	attempts   []store.InsertSampleAttemptsParams
	owed       []sendqueue.NewSend
}

// backdate writes the scenarios' history in one transaction. A delivery whose
// schedule runs beyond the present gets a queued send, which a worker makes.
func (d *Demo) backdate(ctx context.Context, samples []sampleEndpoint) error {
	return d.DB.Write(ctx, func(q *store.Queries) error {
		now, err := q.Now(ctx)
		if err != nil {
			return fmt.Errorf("reading the time: %w", err)
		}
		row, err := q.GetPolicy(ctx, d.Settings.DefaultPolicy)
		if err != nil {
			return fmt.Errorf("reading the default retry policy: %w", err)
		}
		h := sampleHistory{now: now, policy: retrypolicy.FromRow(row.RetryPolicyVersion).Policy, versionID: row.RetryPolicyVersion.ID, vault: q.Vault()}
		for _, s := range samples {
			if err := d.addEndpoint(ctx, q, s, now); err != nil {
				return err
			}
			for n := 0; s.pastInterval > 0 && time.Duration(n+1)*s.pastInterval < historyLength; n++ {
				h.addEvent(s, n, now.Add(-historyLength+time.Duration(n)*s.pastInterval+rand.N(s.pastInterval)))
			}
			if s.pausedFor > 0 {
				h.addEvent(s, 0, now.Add(hour-s.pausedFor))
			}
			if s.path == flakyPath {
				h.addEvent(s, 0, now.Add(-45*time.Second)) // between its second attempt and its third
			}
		}
		return h.write(ctx, q)
	})
}

// urlAt is the sample's URL that long ago.
func (s sampleEndpoint) urlAt(ago time.Duration) string {
	if s.path == repairedPath && ago > outageEnded {
		return "https://old.example.com/sample"
	}
	return s.endpoint.URL
}

// addEndpoint writes the row itself, so that its revisions and its activity can be back-dated too.
func (d *Demo) addEndpoint(ctx context.Context, q *store.Queries, s sampleEndpoint, now time.Time) error {
	e, age := s.endpoint, max(historyLength, s.pausedFor)+hour
	t := transform.Transform{Format: s.format}
	if t.IsSet() {
		if err := q.KeepTransformVersion(ctx, store.KeepTransformVersionParams{AccountID: s.account, ID: *t.ID(), Format: string(t.Format)}); err != nil {
			return fmt.Errorf("keeping the sample format: %w", err)
		}
	}
	first := s.urlAt(age)
	to := cloud.Address{Kind: cmp.Or(s.kind, cloud.HTTP), URL: first, Region: "eu-west-1"}
	var aws []byte
	if to.Kind.IsCloud() {
		key, _ := json.Marshal(credential.AWS{Region: to.Region, AccessKeyID: "SAMPLEKEY", SecretAccessKey: "sample"}) // strings always marshal
		aws = d.Box.Seal(e.ID, string(key))
	}
	secret, err := signature.ParseSecret(s.signature.New())
	if err != nil {
		return err
	}
	err = q.InsertSampleEndpoint(ctx, store.InsertSampleEndpointParams{
		ID: e.ID, AccountID: s.account, URL: netpolicy.Mask(first), URLSealed: d.Box.Seal(e.ID, first), SecretSealed: d.Box.Seal(e.ID, secret),
		Description: s.description, EventTypes: append([]string{}, strings.Fields(s.subscription)...), Filter: s.filter, MaxInFlight: endpoint.DefaultMaxInFlight, CreatedAt: now.Add(-age),
		Format: string(t.Format), TransformID: t.ID(), Channels: s.channels, Kind: to.Kind, Resource: to.Target().Resource, AWSSealed: aws, ByKey: s.byKey, Alerts: s.alerts,
	})
	if err != nil {
		return fmt.Errorf("inserting the sample endpoint %s: %w", s.description, err)
	}
	entries := []store.InsertSampleActivityParams{s.entry(now.Add(-age), audit.AddedEndpoint, "Sample")}
	change := store.ChangeSampleEndpointParams{ID: e.ID, URL: netpolicy.Mask(e.URL), Status: string(endpoint.Active)}
	switch {
	case first != e.URL:
		change.UpdatedAt, change.URLSealed = now.Add(-outageEnded), d.Box.Seal(e.ID, e.URL)
		entries = append(entries, s.entry(change.UpdatedAt, audit.ChangedEndpoint, "Sample. URL: "+first+" → "+e.URL))
		err = q.ChangeSampleEndpoint(ctx, change)
	case s.pausedFor > 0:
		change.UpdatedAt, change.Status = now.Add(-s.pausedFor), string(endpoint.Paused)
		entries = append(entries, s.entry(change.UpdatedAt, audit.PausedEndpoint, "Sample"))
		err = q.ChangeSampleEndpoint(ctx, change)
	}
	if err != nil {
		return fmt.Errorf("changing the sample endpoint %s: %w", s.description, err)
	}
	if _, err := q.InsertSampleActivity(ctx, entries); err != nil {
		return fmt.Errorf("inserting sample activity: %w", err)
	}
	return nil
}

func (s sampleEndpoint) entry(at time.Time, action audit.Action, detail string) store.InsertSampleActivityParams {
	return store.InsertSampleActivityParams{
		ID: id.Entry.New(), AccountID: &s.account, Actor: Logins[0].Email, ActorKind: string(auth.ByPerson),
		Action: string(action), SubjectID: s.endpoint.ID, SubjectName: s.description, Detail: detail, CreatedAt: at,
	}
}

func (h *sampleHistory) addEvent(s sampleEndpoint, n int, at time.Time) {
	eventType, payload := s.event(n)
	event, delivery := id.Event.New(), id.Delivery.New()
	h.events = append(h.events, store.InsertSampleEventsParams{
		ID: event, AccountID: s.account, Type: eventType, CreatedAt: at,
		PayloadSealed: h.vault.Seal(event, payload), PayloadBytes: new(int32(len(payload))),
	})
	h.deliveries = append(h.deliveries, store.InsertSampleDeliveriesParams{
		ID: delivery, AccountID: s.account, EventID: event, EndpointID: s.endpoint.ID, EventType: eventType, PolicyVersionID: h.versionID, CreatedAt: at,
	})
	due := at.Add(9 * time.Millisecond)
	for try := 1; ; try++ {
		number := new(int32(try))
		if s.pausedFor > 0 || due.Add(h.policy.Timeout).After(h.now) {
			h.owed = append(h.owed, sendqueue.NewSend{DeliveryID: delivery, Trigger: attempt.Automatic, Number: number, DueAt: due})
			return
		}
		outcome := s.pastOutcome(n, try, h.now.Sub(due))
		row := store.InsertSampleAttemptsParams{
			ID: id.Attempt.New(), AccountID: s.account, EventID: event, EndpointID: s.endpoint.ID, DeliveryID: delivery, Sample: true,
			Trigger: attempt.Automatic, Number: number, Total: new(int32(h.policy.MaxAttempts)), URL: new(s.urlAt(h.now.Sub(due))), SentAt: due,
			Status: outcome.Status, Refusal: outcome.Refusal, FailureKind: outcome.FailureKind, Error: outcome.Error, DurationMs: store.Millis[int32](outcome.Duration),
		}
		if !outcome.Succeeded() && try < h.policy.MaxAttempts {
			due = due.Add(*outcome.Duration + h.policy.Gap(try, 2*rand.Float64()-1, 0))
			row.NextAttemptAt = new(due)
		}
		h.attempts = append(h.attempts, row)
		if row.NextAttemptAt == nil {
			return
		}
	}
}

func (h *sampleHistory) write(ctx context.Context, q *store.Queries) error {
	counts, last := map[string]int64{}, map[string]int64{}
	for _, e := range h.events {
		counts[e.AccountID]++
	}
	for accountID, count := range counts {
		var err error
		if last[accountID], err = q.ReserveSequences(ctx, store.ReserveSequencesParams{AccountID: accountID, Count: count}); err != nil {
			return fmt.Errorf("reserving sequence numbers: %w", err)
		}
	}
	slices.SortFunc(h.events, func(a, b store.InsertSampleEventsParams) int { return b.CreatedAt.Compare(a.CreatedAt) })
	for i, e := range h.events {
		h.events[i].Sequence = last[e.AccountID]
		last[e.AccountID]--
	}
	if _, err := q.InsertSampleEvents(ctx, h.events); err != nil {
		return fmt.Errorf("inserting sample events: %w", err)
	}
	if _, err := q.InsertSampleDeliveries(ctx, h.deliveries); err != nil {
		return fmt.Errorf("inserting sample deliveries: %w", err)
	}
	if _, err := q.InsertSampleAttempts(ctx, h.attempts); err != nil {
		return fmt.Errorf("inserting sample attempts: %w", err)
	}
	if err := sendqueue.Add(ctx, q, h.owed); err != nil {
		return err
	}
	return sendqueue.RebuildCaches(ctx, q)
}
