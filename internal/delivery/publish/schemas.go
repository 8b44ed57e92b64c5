package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// schemaRules is what publishing needs of the catalogue, as of one stamp. With the stamp 0 there has never been a schema, a version or a time to live.
type schemaRules struct {
	stamp int64
	// byType has the shapes, newest first, of the types whose payloads are checked. Names are in lower case.
	byType     map[string][]schemaRule
	calendar   shape.Calendar
	downgrades shape.Downgrades
	ttls       map[string]time.Duration
}

// schemaRule is a type's schema from a version on. Its digest is zero if it has none then.
type schemaRule struct {
	name    string
	since   shape.Version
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
	if len(rules.byType) == 0 || r.isAlert() {
		return nil
	}
	shapes := rules.byType[strings.ToLower(r.Type)]
	i := slices.IndexFunc(shapes, func(rule schemaRule) bool { return rule.since <= r.Version })
	if i < 0 || shapes[i].digest == (schema.Digest{}) {
		return nil
	}
	return &shapes[i]
}

// isAnsweredBy reports whether a check was against this rule's schema.
func (rule *schemaRule) isAnsweredBy(check *schemaCheck) bool {
	return check != nil && check.digest == rule.digest
}

// currentRules returns the rules of the stamp that a group has read with its
// counters. So only the first group after a change has a round trip more.
func currentRules(ctx context.Context, q *store.Queries, kept *atomic.Pointer[schemaRules], stamp int64) (*schemaRules, error) {
	if rules := kept.Load(); rules.stamp == stamp {
		return rules, nil
	}
	rows, err := q.ListSchemaRules(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the event types with schemas: %w", err)
	}
	rules := &schemaRules{stamp: stamp, byType: map[string][]schemaRule{}, ttls: map[string]time.Duration{}}
	for _, row := range rows {
		rule := schemaRule{name: row.Name, since: shape.Version(row.Since), rejects: row.Validation == string(eventtype.Reject)}
		copy(rule.digest[:], row.SchemaDigest)
		rules.byType[strings.ToLower(row.Name)] = append(rules.byType[strings.ToLower(row.Name)], rule)
	}
	if rules.calendar, err = q.Calendar(ctx); err != nil {
		return nil, err
	}
	if rules.downgrades, err = q.PresentDowngrades(ctx); err != nil {
		return nil, err
	}
	lifetimes, err := q.ListTypeLifetimes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the event types with a time to live: %w", err)
	}
	for _, row := range lifetimes {
		rules.ttls[row.Name] = time.Duration(row.TTLSeconds) * time.Second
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

// UnknownVersion refuses a publish in a version that does not exist.
func UnknownVersion(v shape.Version) error {
	return fault.Invalid("version", "there is no version %s; make it with PUT /api/v1/versions/%[1]s before you publish in it", v)
}
