// Package support answers a support ticket: which account is it about, and is
// the problem ours or theirs?
package support

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Hit is an account, and why it is listed.
type Hit struct {
	AccountID, Name    string
	Endpoints, Failing int64
	// Why is empty in the list of all accounts. Focus is the id that matched, if one did.
	Why, Focus string
	// Text is what to look for among the account's events. A hit has that or a Focus, or neither.
	Text string
	// Guess is true if the text may well mean another account, as "order 10482" does not mean Orderly Ltd.
	Guess bool
}

// Leads reports whether a search that has only this hit may go straight on to it.
func (h Hit) Leads() bool { return h.Focus != "" || h.Text != "" && !h.Guess }

// Search finds accounts by id or name, by any id in them, by a name of one of their events, by a URL
// or by an e-mail address, alone or in other text. It reads no payload. With no text it lists
// accounts. Those with failing endpoints come first.
func Search(ctx context.Context, db *store.DB, box *seal.Box, s auth.Staff, typed string) (hits []Hit, err error) {
	text, err := input.Text("q", typed, history.MaxPastedBytes)
	if err := cmp.Or(s.Require(auth.Support), err); err != nil {
		return nil, err
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		f := finder{q, box, s.ID(), map[string]Hit{}}
		if err := f.find(ctx, text); err != nil || len(f.hits) == 0 {
			return err
		}
		rows, err := q.ListAccountSummaries(ctx, slices.Collect(maps.Keys(f.hits)))
		if err != nil {
			return fmt.Errorf("listing accounts: %w", err)
		}
		for _, row := range rows {
			hit := f.hits[row.ID]
			hit.AccountID, hit.Name, hit.Endpoints, hit.Failing = row.ID, row.Name, row.Endpoints, row.Failing
			hits = append(hits, hit)
		}
		return nil
	})
	return hits, err
}

type finder struct {
	q       *store.Queries
	box     *seal.Box
	staffID string
	hits    map[string]Hit
}

// add keeps the first reason for each account.
func (f finder) add(hit Hit, accounts ...string) {
	for _, account := range accounts {
		if _, listed := f.hits[account]; !listed {
			f.hits[account] = hit
		}
	}
}

func (f finder) find(ctx context.Context, text string) error {
	if text == "" {
		return f.top(ctx)
	}
	if err := f.byID(ctx, text); err != nil || len(f.hits) > 0 {
		return err
	}
	named, err := f.q.FindAccountsByName(ctx, text)
	if err != nil {
		return fmt.Errorf("finding accounts by name: %w", err)
	}
	f.add(Hit{Why: "Its id or name matches"}, named...)
	if len(named) == 0 { // "Studio 54" is an account, and not a search in another
		if err := f.byAccountBeside(ctx, text); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(f.hits)), Hit.Leads) {
		return nil // the account was named, so another's event with that key is beside the point
	}
	if err := f.byAddressBeside(ctx, text); err != nil {
		return err
	}
	if only := slices.Collect(maps.Values(f.hits)); len(only) == 1 && only[0].Text != "" && !only[0].Guess {
		return nil // as above, for an address
	}
	if err := f.byEventName(ctx, text); err != nil || len(f.hits) > 0 {
		return err
	}
	return f.byGuess(ctx, text)
}

func (f finder) byAddress(ctx context.Context, text string) error {
	for _, email := range emailsIn(text) {
		if err := f.byEmail(ctx, email); err != nil {
			return err
		}
	}
	for _, address := range urlsIn(text) {
		if err := f.byURL(ctx, address.String()); err != nil {
			return err
		}
		if err := f.byHost(ctx, address.Hostname()); err != nil {
			return err
		}
	}
	return nil
}

// byID tries each id in the text.
func (f finder) byID(ctx context.Context, text string) error {
	for _, lookup := range idsIn(text) {
		owners, err := f.q.FindAccountByID(ctx, lookup)
		if err != nil {
			return fmt.Errorf("finding accounts by an id: %w", err)
		}
		for _, row := range owners {
			f.add(Hit{Why: "Holds this id", Focus: row.Focus}, row.AccountID)
		}
	}
	return nil
}

func (f finder) top(ctx context.Context) error {
	accounts, err := f.q.ListTopAccounts(ctx)
	if err != nil {
		return fmt.Errorf("ranking accounts: %w", err)
	}
	f.add(Hit{}, accounts...)
	return nil
}

// loggedAddresses words the entries of the audit log that name somebody who may have no login.
var loggedAddresses = map[audit.Action]string{
	audit.MadeLink:       "A portal link was made for this address",
	audit.OpenedEmbedded: "This address opened the portal inside our app",
	audit.Invited:        "This address was invited",
	audit.RemovedMember:  "A former member has this address",
}

func (f finder) byEmail(ctx context.Context, email string) error {
	members, err := f.q.FindAccountsByMember(ctx, email)
	if err != nil {
		return fmt.Errorf("finding accounts by member: %w", err)
	}
	f.add(Hit{Why: "A member has this address"}, members...)
	alerted, err := f.q.FindAccountsByAlertEmail(ctx, email)
	if err != nil {
		return fmt.Errorf("finding accounts by alert address: %w", err)
	}
	f.add(Hit{Why: "Its alerts go to this address"}, alerted...)
	logged, err := f.q.FindAccountsByLoggedAddress(ctx, email)
	if err != nil {
		return fmt.Errorf("finding accounts by an address in the audit log: %w", err)
	}
	for _, row := range logged {
		f.add(Hit{Why: loggedAddresses[audit.Action(row.Action)]}, row.AccountID)
	}
	return nil
}

// byURL compares the tokens in a URL too, unless it was pasted with them masked.
func (f finder) byURL(ctx context.Context, pasted string) error {
	const most = 50
	masked := netpolicy.Mask(pasted)
	endpoints, err := f.q.FindEndpointsByMaskedURL(ctx, masked)
	if err != nil {
		return fmt.Errorf("finding endpoints by URL: %w", err)
	}
	for _, e := range endpoints {
		own, _ := f.box.Open(e.ID, e.URLSealed) // a process with the wrong key does not start
		if len(f.hits) < most && (pasted == masked || netpolicy.MaskCredentials(own) == netpolicy.MaskCredentials(pasted)) {
			f.add(Hit{Why: "An endpoint has this URL", Focus: e.ID}, e.AccountID)
		}
	}
	return nil
}

func (f finder) byHost(ctx context.Context, host string) error {
	accounts, err := f.q.FindAccountsByHost(ctx, strings.ToLower(host))
	if err != nil {
		return fmt.Errorf("finding endpoints by host: %w", err)
	}
	f.add(Hit{Why: "An endpoint is on " + host}, accounts...)
	return nil
}
