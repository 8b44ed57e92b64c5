// Package sviximport copies event types, applications and endpoints from a server with
// Svix's API. It overwrites nothing that was changed here, so it is safe to run again.
package sviximport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// Import is one run.
type Import struct {
	From      Source
	Endpoints endpoint.Registry
	Operator  auth.Operator
	Keys      Keys
	// Out gets a line for each endpoint that is there now: its account, its id in Svix and its id here.
	Out io.Writer
	// Notes gets a line for all that was refused or left behind, and then the totals.
	Notes io.Writer

	types, applications, endpoints tally
	refused                        int
	// typeNames holds the event types so far, by their names in lower case.
	typeNames    map[string]string
	seenAccounts map[string]bool
}

type tally struct{ added, found int }

func (t *tally) count(added bool) {
	if added {
		t.added++
	} else {
		t.found++
	}
}

func (t tally) String() string { return fmt.Sprintf("%d added, %d there already", t.added, t.found) }

// Run imports everything. One thing that is refused stops no other, and makes it fail at the end.
func (i *Import) Run(ctx context.Context) error {
	i.typeNames, i.seenAccounts = map[string]string{}, map[string]bool{}
	err := each(ctx, i.From, "/event-type", url.Values{"with_content": {"true"}}, func(t svixapi.EventType) error {
		subject := fmt.Sprintf("event type %q", t.Name)
		return i.settle(subject, i.eventType(ctx, subject, t))
	})
	if err != nil {
		return err
	}
	if err := retrypolicy.EnsureSvix(ctx, i.Endpoints.DB); err != nil {
		return err
	}
	err = each(ctx, i.From, "/app", url.Values{}, func(app svixapi.Application) error {
		return i.settle(applicationSubject(app), i.application(ctx, app))
	})
	if err != nil {
		return err
	}
	if err := i.nameGoneApplications(ctx); err != nil {
		return err
	}
	fmt.Fprintf(i.Notes, "Event types: %s. Applications: %s. Endpoints: %s.\n", i.types, i.applications, i.endpoints)
	if i.refused > 0 {
		return fmt.Errorf("not imported: %d; the others are, so correct those and run it again", i.refused)
	}
	return nil
}

func (i *Import) note(subject, format string, args ...any) {
	fmt.Fprintf(i.Notes, "%s: %s\n", subject, fmt.Sprintf(format, args...))
}

// settle reports what concerns one thing alone, and returns any other error.
func (i *Import) settle(subject string, err error) error {
	switch _, refused := errors.AsType[*fault.Error](err); {
	case refused, statusOf(err) == http.StatusNotFound: // it was deleted there meanwhile
		i.refused++
		i.note(subject, "not imported: %v", err)
	case err != nil:
		return fmt.Errorf("importing %s: %w", subject, err)
	}
	return nil
}
