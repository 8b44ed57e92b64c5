// Package demo fills a database with sample accounts, runs the receivers that
// their endpoints point at, and keeps a trickle of events going through the
// real pipeline. Its back-dated attempts are marked as sample.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/store"
)

// The demo's credentials are public, so that the README can quote them.
const (
	APIKey   = "sample-key-for-the-waybill-demo"
	Password = "sample-password"
)

const (
	shopID  = "sample-shop"
	emptyID = "sample-newcomer"
)

var accountNames = map[string]string{shopID: "Sample Shop", emptyID: "Sample Newcomer"}

// Login is a sample user. All have the same Password.
type Login struct {
	Email, Shows  string
	account, name string
	role          auth.Role
	Staff         bool
}

// Logins lists the sample users.
var Logins = []Login{
	{"owner@example.com", "Sample Shop, with an endpoint in each state", shopID, "Sample owner", auth.Owner, false},
	{"viewer@example.com", "The same account, read-only", shopID, "Sample viewer", auth.Viewer, false},
	{"newcomer@example.com", "An account with no endpoint yet, which staff must ask to enter", emptyID, "Sample newcomer", auth.Owner, false},
	{"support@example.com", "Staff: the console at /staff", "", "Sample Support", "", true},
}

// Config is what the demo needs.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	Box      *seal.Box
	// Outbox is in the demo's own database.
	Outbox *outbox.Outbox
	Wake   func(endpointIDs ...string)
	Log    *slog.Logger
	// Out is where the healthy receiver reports the events that a person published.
	Out io.Writer
}

// Demo is a running demo: its receivers, and what it publishes with.
type Demo struct {
	Config
	operator  auth.Operator
	shop      auth.Scope
	endpoints endpoint.Registry
	publisher *publish.Publisher
	receivers *receivers
}

// Start creates whatever sample data is missing, and starts the receivers.
func Start(ctx context.Context, c Config) (*Demo, error) {
	s := c.Settings
	operator, err := auth.NewKeys(c.DB, s.APIKey).Operator(s.APIKey)
	if err != nil {
		return nil, err
	}
	endpoints := endpoint.Registry{DB: c.DB, Box: c.Box, Network: s.Network(), MaxPerAccount: max(s.MaxEndpoints, len(scenarios))}
	d := &Demo{
		Config: c, operator: operator,
		endpoints: endpoints,
		publisher: publish.New(publish.Config{DB: c.DB, Endpoints: endpoints, Wake: c.Wake, DefaultPolicy: s.DefaultPolicy, MaxPayloadBytes: s.MaxPayloadBytes}),
	}
	if err := d.addAccounts(ctx); err != nil {
		return nil, err
	}
	if d.receivers, err = startReceivers(c.Out); err != nil {
		return nil, err
	}
	if err := d.addScenarios(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if err := d.addOtherWaysIn(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close stops the receivers.
func (d *Demo) Close() error { return d.receivers.server.Close() }

func (d *Demo) addAccounts(ctx context.Context) error {
	existing, err := keyset.All(func(r keyset.Request) (keyset.Page[account.Account], error) {
		return account.List(ctx, d.DB, d.operator, r)
	})
	if err != nil {
		return err
	}
	if len(existing) > 0 && !slices.ContainsFunc(existing, func(a account.Account) bool { return accountNames[a.ID] != "" }) {
		return errors.New("this folder holds real accounts, which the demo's public key would open; give --data another folder")
	}
	for id, name := range accountNames {
		fields := account.Fields{Name: name, Metadata: map[string]string{"plan": "sample"}}
		if id == emptyID {
			fields.Label = new("Test mode")
			if d.Settings.EventRetention >= 14*24*hour {
				fields.RetentionDays, fields.LongestRetention = new(int32(14)), d.Settings.EventRetention
			}
		}
		_, created, err := account.Save(ctx, d.DB, d.operator, id, fields)
		if err == nil && created && id == emptyID {
			err = d.requireConsent(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	for _, l := range Logins {
		if l.Staff {
			err = staff.Add(ctx, d.DB, auth.CommandLine(), staff.NewMember{Email: l.Email, Name: l.name, Role: string(auth.Admin), Password: Password})
		} else {
			_, err = account.AddUser(ctx, d.DB, d.operator, l.account, account.NewUser{Email: l.Email, Name: l.name, Role: string(l.role), Password: Password})
		}
		if err != nil && !fault.Is(err, fault.KindConflict) {
			return err
		}
	}
	if d.shop, err = d.operator.Scope(ctx, shopID); err != nil {
		return err
	}
	return d.addKeys(ctx)
}

func (d *Demo) requireConsent(ctx context.Context, accountID string) error {
	scope, err := d.operator.Scope(ctx, accountID)
	if err != nil {
		return err
	}
	return consent.Desk{DB: d.DB}.Set(ctx, scope, consent.Ask)
}

// Trickle publishes an event for each scenario at once, so that the portal shows
// every state from the start, and then one every liveInterval until ctx ends.
func (d *Demo) Trickle(ctx context.Context) error {
	d.publish(publish.Event{Type: "report.ready", Payload: []byte(samplePrefix + `,"report":7}`), CallbackURL: d.receivers.url + "/reports/7"})
	d.publishMistakes()
	d.publishTimed()
	// The only endpoint for deals takes another channel. The key makes a second start repeat it, and not reuse its webhook id.
	d.publish(publish.Event{
		Type: "deal.won", Payload: []byte(samplePrefix + `,"deal":10001,"total":"950.00","currency":"USD"}`),
		Channels: []string{"americas"}, WebhookID: "msg_sample_deal", IdempotencyKey: "sample-deal",
	})
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for elapsed := time.Duration(0); ; elapsed += time.Second {
		for _, s := range scenarios {
			if s.liveInterval == 0 || elapsed%s.liveInterval != 0 {
				continue
			}
			eventType, payload := s.event(int(time.Now().Unix() % 90000))
			d.publish(d.inNewest(ctx, publish.Event{Type: eventType, Payload: payload, Channels: s.channels}))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
	}
}

func (d *Demo) publish(event publish.Event) {
	if _, err := d.publisher.Publish(d.operator, shopID, event); err != nil {
		d.Log.Warn("could not publish a sample event", "error", err)
	}
}

// Welcome is what the demo prints once it is up.
func Welcome(baseURL, dashboardURL, apiKey string) string {
	var logins strings.Builder
	for _, l := range Logins {
		fmt.Fprintf(&logins, "  %-22s %s\n", l.Email, l.Shows)
	}
	return fmt.Sprintf(`
The Waybill demo is at %[1]s
A sample dashboard with the portal inside it is at %[6]s

Sample logins, all with the password %[2]s
%[3]s
Publish an event, with the API key %[4]s

curl %[1]s/api/v1/accounts/%[5]s/events \
  -H 'Authorization: Bearer %[4]s' \
  -d '{"type": "order.created", "payload": {"type": "order.created", "order": 10482, "total": "49.90"}}'

Ctrl-C stops it, and its data is kept.

`, baseURL, Password, logins.String(), apiKey, shopID, dashboardURL)
}
