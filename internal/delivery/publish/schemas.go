package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/store"
)

// schemaRules lists the types whose payloads are checked, as of one version of the
// catalogue. Nil is the list of version 0, when no type has ever had a schema.
type schemaRules struct {
	version int64
	// byType has names in lower case.
	byType map[string]*schemaRule
}

type schemaRule struct {
	name    string
	digest  schema.Digest
	rejects bool
}

// schemaCheck is what one schema made of a request's payload.
type schemaCheck struct {
	digest   schema.Digest
	mismatch *schema.Mismatch
}

// of returns nil for a request that is not checked.
func (rules *schemaRules) of(r *request) *schemaRule {
	if rules == nil || len(rules.byType) == 0 || r.account == account.OperatorID {
		return nil
	}
	return rules.byType[strings.ToLower(r.Type)]
}

// isAnsweredBy reports whether a check was against this rule's schema.
func (rule *schemaRule) isAnsweredBy(check *schemaCheck) bool {
	return check != nil && check.digest == rule.digest
}

// currentRules returns the rules of the version that a group has read with its
// counters. So only the first group after a change has a round trip more.
func currentRules(ctx context.Context, q *store.Queries, kept *atomic.Pointer[schemaRules], version int64) (*schemaRules, error) {
	if rules := kept.Load(); rules == nil && version == 0 || rules != nil && rules.version == version {
		return rules, nil
	}
	rows, err := q.ListSchemaRules(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the event types with schemas: %w", err)
	}
	rules := &schemaRules{version, make(map[string]*schemaRule, len(rows))}
	for _, row := range rows {
		rules.byType[strings.ToLower(row.Name)] = &schemaRule{row.Name, schema.Digest(row.SchemaDigest), row.Validation == string(eventtype.Reject)}
	}
	kept.Store(rules)
	return rules, nil
}

// checkSchema checks a payload by the rules that the process has. Like a filter, it runs
// in the publisher's own goroutine. The group leaves the request over if they were out of date.
func (p *Publisher) checkSchema(r *request) error {
	rule := p.schemas.Load().of(r)
	if rule == nil || rule.isAnsweredBy(r.schemaCheck) {
		return nil
	}
	compiled := schema.Cached(rule.digest)
	var text []byte
	if compiled == nil {
		const patience = 10 * time.Second
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		var err error
		text, err = p.config.DB.GetSchema(ctx, store.GetSchemaParams{Name: rule.name, Digest: rule.digest[:]})
		if errors.Is(err, pgx.ErrNoRows) {
			return nil // it has changed, which the group will find
		}
		if err != nil {
			return fmt.Errorf("reading the schema of %s: %w", rule.name, err)
		}
	}
	return fair.Decode(context.Background(), r.account, schema.Memory(text)+schema.Memory(r.Payload), func() (err error) {
		if compiled == nil {
			if compiled, err = schema.Load(text); err != nil {
				return err
			}
		}
		r.schemaCheck = &schemaCheck{rule.digest, compiled.Check(r.Payload)}
		return nil
	})
}

// judgeSchema reports whether a request is still to be checked, and refuses one that its schema rejects.
func (g *group) judgeSchema(r *request) (unchecked bool, refusal error) {
	rule := g.schemas.of(r)
	if rule == nil {
		r.schemaCheck = nil // it may be of a schema that has since been removed
		return false, nil
	}
	if !rule.isAnsweredBy(r.schemaCheck) {
		return true, nil
	}
	mismatch := r.schemaCheck.mismatch
	if mismatch == nil || !rule.rejects {
		return false, nil
	}
	return false, mismatch.Refusal()
}

// noteMismatch records an event that is stored although it does not fit.
func (g *group) noteMismatch(r *request, eventID string) {
	if r.schemaCheck != nil && r.schemaCheck.mismatch != nil {
		g.addUnfit(r, eventID, g.DB.Vault().SealQuote(eventID, r.schemaCheck.mismatch.String()))
	}
}

// addUnfit takes no event and no problem for a rejection, which is only counted.
func (g *group) addUnfit(r *request, eventID, problem string) {
	u := &g.unfit
	u.EventIDs, u.AccountIDs = append(u.EventIDs, eventID), append(u.AccountIDs, r.account)
	u.Types, u.Problems = append(u.Types, r.Type), append(u.Problems, problem)
}

// storeUnfit must follow the events, which its rows refer to. It goes out with the commit.
func (g *group) storeUnfit(ctx context.Context, q *store.Queries) error {
	if len(g.unfit.EventIDs) == 0 {
		return nil
	}
	g.unfit.CreatedAt = g.now
	if err := q.Later().InsertUnfit(ctx, g.unfit); err != nil {
		return fmt.Errorf("noting the payloads that did not fit their schemas: %w", err)
	}
	return nil
}
