package endpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/metadata"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// importedSetting is one that a later import from Svix keeps up to date. So is each custom header.
type importedSetting struct {
	name  string
	value func(Registry, store.Endpoint) string
	// take copies it from one Fields to another.
	take func(to *Fields, from Fields)
}

// StatusSetting is how Reimported names the status.
const StatusSetting = "its status"

const headerSetting, secretSetting = "the header ", "its secret"

var importedSettings = []importedSetting{
	{"its URL", func(r Registry, e store.Endpoint) string { return r.opened(e.ID, e.URLSealed) }, func(to *Fields, f Fields) { to.URL = f.URL }},
	{
		secretSetting, func(r Registry, e store.Endpoint) string { return signature.Standard(r.opened(e.ID, e.SecretSealed)) },
		func(to *Fields, f Fields) { to.Secret = f.Secret },
	},
	{StatusSetting, func(_ Registry, e store.Endpoint) string { return e.Status }, func(to *Fields, f Fields) { to.Status = f.Status }},
	{"its event types", func(_ Registry, e store.Endpoint) string { return inOrder(e.EventTypes) }, func(to *Fields, f Fields) { to.EventTypes = f.EventTypes }},
	{"its channels", func(_ Registry, e store.Endpoint) string { return inOrder(e.Channels) }, func(to *Fields, f Fields) { to.Channels = f.Channels }},
	{"its description", func(_ Registry, e store.Endpoint) string { return e.Description }, func(to *Fields, f Fields) { to.Description = f.Description }},
	{"its uid", func(_ Registry, e store.Endpoint) string { return asJSON(e.ExternalID) }, func(to *Fields, f Fields) { to.ExternalID = f.ExternalID }},
	{"its rate limit", func(_ Registry, e store.Endpoint) string { return asJSON(e.RateLimit) }, func(to *Fields, f Fields) { to.RateLimit = f.RateLimit }},
	{"its retry policy", func(_ Registry, e store.Endpoint) string { return asJSON(e.RetryPolicy) }, func(to *Fields, f Fields) { to.RetryPolicy = f.RetryPolicy }},
	{
		"its metadata", func(_ Registry, e store.Endpoint) string { return fmt.Sprintf("%q", metadata.Decode(e.Metadata)) },
		func(to *Fields, f Fields) { to.Metadata = f.Metadata },
	},
}

func (r Registry) opened(endpointID string, sealed []byte) string {
	value, _ := r.Box.Open(endpointID, sealed) // a process with the wrong key does not start
	return value
}

func inOrder(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), "\n") }

func asJSON[T string | int32](value *T) string {
	text, _ := json.Marshal(value) // these always marshal
	return string(text)
}

// digests holds a hash of each imported setting, by its name. It is stored as sealed JSON, so those names never change.
type digests map[string]string

func digestOf(value string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(value))) }

func (r Registry) digestsOf(row store.Endpoint) digests {
	d := digests{}
	put := func(name, value string) { d[name] = digestOf(value) }
	for _, setting := range importedSettings {
		put(setting.name, setting.value(r, row))
	}
	x, _ := r.extras(row) // a process with the wrong key does not start
	for _, h := range x.Headers {
		put(headerSetting+strings.ToLower(h.Name), h.Value)
	}
	return d
}

// lastImported is empty if nobody can tell what an import gave the endpoint.
func (r Registry) lastImported(row store.Endpoint) digests {
	if stored, _ := openJSON[digests](r.Box, row.ID, row.ImportedSealed); stored != nil {
		return *stored
	}
	if svixIDOf(row) != "" && row.UpdatedAt.Equal(row.CreatedAt) {
		return r.digestsOf(row)
	}
	return digests{}
}

func svixIDOf(row store.Endpoint) string {
	if row.IdempotencyKey == nil || !strings.HasPrefix(*row.IdempotencyKey, SvixImportKey("")) {
		return ""
	}
	return strings.TrimPrefix(*row.IdempotencyKey, SvixImportKey(""))
}

// Reimported names the settings that differed from Svix's.
type Reimported struct {
	// Updated now have Svix's values. Kept were changed here, and stay.
	Updated, Kept []string
	// LacksKey is true if Svix signs with a private key that the endpoint has yet to be given. It is then not made active.
	LacksKey bool
}

// Reimport gives an endpoint each of Svix's settings that has not been changed here since the last import.
// Their Secret may be a public key, which is all that Svix gives out of a private one.
func (r Registry) Reimport(ctx context.Context, scope auth.Scope, endpointID string, theirs Fields) (result Reimported, err error) {
	_, err = r.update(ctx, scope, endpointID, func(q *store.Queries, row *store.Endpoint) error {
		before, last, ours := *row, r.lastImported(*row), r.digestsOf(*row)
		wanted, lacksKey, err := r.wanted(*row, &theirs, ours[secretSetting] == last[secretSetting])
		if err != nil {
			return err
		}
		result = last.merge(ours, wanted)
		result.LacksKey = lacksKey
		if err := r.take(ctx, q, row, theirs, result.Updated); err != nil {
			return err
		}
		sealed := sealJSON(r, row.ID, row.ImportedSealed, &last)
		if !slices.Equal(sealed, row.ImportedSealed) {
			if err := q.SetEndpointImported(ctx, store.SetEndpointImportedParams{AccountID: row.AccountID, ID: row.ID, ImportedSealed: sealed}); err != nil {
				return fmt.Errorf("saving what was imported of %s: %w", row.ID, err)
			}
		}
		if len(result.Updated) == 0 && slices.Equal(before.ExtrasSealed, row.ExtrasSealed) {
			return errUnchanged
		}
		return nil
	})
	return result, nameViolation(err, theirs)
}

// wanted gives the digests that a row would have with their settings. It takes a public key out of those, since that cannot be applied.
func (r Registry) wanted(row store.Endpoint, theirs *Fields, secretAsImported bool) (_ digests, lacksKey bool, err error) {
	public := *cmp.Or(theirs.Secret, new(""))
	if !signature.IsPublicKey(public) {
		err = r.apply(&row, *theirs)
		return r.digestsOf(row), false, err
	}
	theirs.Secret = nil
	lacksKey = secretAsImported && public != r.fromRow(row).PublicKey
	if lacksKey && Status(*theirs.Status) == Active {
		theirs.Status = new(string(Paused))
	}
	err = r.apply(&row, *theirs)
	wanted := r.digestsOf(row)
	if !lacksKey {
		wanted[secretSetting] = digestOf(public)
	}
	return wanted, lacksKey, err
}

// merge decides each setting, and moves last on to theirs for all but those that are kept.
func (last digests) merge(ours, theirs digests) (result Reimported) {
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case ours[name] == theirs[name]:
		case ours[name] == last[name]:
			result.Updated = append(result.Updated, name)
		case theirs[name] == "" && last[name] == "": // a header that was added here
			continue
		default:
			result.Kept = append(result.Kept, name)
			continue
		}
		last[name] = theirs[name]
	}
	maps.DeleteFunc(last, func(name, _ string) bool { return ours[name] == "" && theirs[name] == "" || last[name] == "" })
	return result
}

// take writes the named settings into a row.
func (r Registry) take(ctx context.Context, q *store.Queries, row *store.Endpoint, theirs Fields, names []string) error {
	named := func(h message.Header) bool { return slices.Contains(names, headerSetting+strings.ToLower(h.Name)) }
	was, err := r.extras(*row)
	if err != nil {
		return err
	}
	headers := slices.DeleteFunc(was.Headers, named)
	for _, h := range *theirs.Headers {
		if named(h) {
			headers = append(headers, h)
		}
	}
	taken := Fields{Headers: &headers, SvixHeaders: theirs.SvixHeaders}
	for _, setting := range importedSettings {
		if slices.Contains(names, setting.name) {
			setting.take(&taken, theirs)
		}
	}
	oldSecret := r.opened(row.ID, row.SecretSealed)
	if err := r.apply(row, taken); err != nil || taken.Secret == nil {
		return err
	}
	// After a rotation Svix signs with both secrets for a day, so the receiver may still have the old one.
	now, err := q.Now(ctx)
	if err != nil {
		return fmt.Errorf("reading the clock: %w", err)
	}
	return r.editExtras(row, func(x *message.Extras) error {
		x.OldSecrets = []message.OldSecret{{Secret: oldSecret, Until: now.Add(DefaultOverlap)}}
		return nil
	})
}

// Imported is an endpoint that an import from Svix has made.
type Imported struct {
	ID, SvixID  string
	ChangedHere bool
}

// ListImported returns the account's endpoints that came from Svix.
func (r Registry) ListImported(ctx context.Context, scope auth.Scope) (imported []Imported, err error) {
	rows, err := r.DB.ListImportedEndpoints(ctx, store.ListImportedEndpointsParams{AccountID: scope.Account(), KeyPrefix: SvixImportKey("")})
	if err != nil {
		return nil, fmt.Errorf("listing the imported endpoints: %w", err)
	}
	for _, row := range rows {
		changed := row.Filter != "" || row.TransformID != nil || !maps.Equal(r.digestsOf(row), r.lastImported(row))
		imported = append(imported, Imported{row.ID, svixIDOf(row), changed})
	}
	return imported, nil
}

// AccountsWithImported lists the accounts that have an endpoint from Svix.
func (r Registry) AccountsWithImported(ctx context.Context, op auth.Operator) ([]string, error) {
	if err := op.Check(); err != nil {
		return nil, err
	}
	ids, err := r.DB.ListAccountsWithImportedEndpoints(ctx, SvixImportKey(""))
	if err != nil {
		return nil, fmt.Errorf("listing the accounts with imported endpoints: %w", err)
	}
	return ids, nil
}
