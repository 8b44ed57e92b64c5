package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Version is a date from which some event types have another shape.
type Version struct {
	Version   string                   `json:"version"`
	Notes     string                   `json:"notes"`
	Draft     bool                     `json:"draft"`
	SunsetAt  *timestamp               `json:"sunset_at" nullable:"true" doc:"When every earlier version ends"`
	Changes   map[string]VersionChange `json:"changes" doc:"By the name of each type that it changes"`
	Failures  []DowngradeFailure       `json:"failures" nullable:"false" doc:"Stored events that one of its downgrades is known to fail on"`
	CreatedAt timestamp                `json:"created_at"`
}

// VersionChange is a type's shape from a version on.
type VersionChange struct {
	Schema    json.RawMessage `json:"schema"`
	Example   json.RawMessage `json:"example"`
	Downgrade string          `json:"downgrade"`
}

// DowngradeFailure is an event that a downgrade fails on.
type DowngradeFailure struct {
	Type      string  `json:"type"`
	AccountID string  `json:"account_id"`
	EventID   string  `json:"event_id"`
	Error     *string `json:"error" doc:"Null for a key with the scope catalog, since it can quote the payload"`
}

func fromVersion(v eventtype.Version, op auth.Operator, failures []eventtype.Failure) Version {
	out := Version{string(v.Version), v.Notes, v.Draft, (*timestamp)(v.SunsetAt), map[string]VersionChange{}, []DowngradeFailure{}, timestamp(v.CreatedAt)}
	for _, e := range v.Types {
		c := e.ChangeIn(v.Version)
		out.Changes[e.Name] = VersionChange{c.Schema, c.Example, c.Downgrade}
	}
	for _, f := range failures {
		if op.Check() != nil {
			f.Cause = ""
		}
		if f.Version == v.Version {
			out.Failures = append(out.Failures, DowngradeFailure{f.Type, f.AccountID, f.EventID, orNull(f.Cause)})
		}
	}
	return out
}

// VersionRequest creates or changes a version. An absent field stays as it is, and null clears it.
type VersionRequest struct {
	Notes    clearable[string]                          `json:"notes,omitzero" doc:"What customers read about it"`
	Draft    clearable[bool]                            `json:"draft,omitzero" doc:"You can publish in a draft, and customers are not offered it"`
	SunsetAt clearable[string]                          `json:"sunset_at,omitzero" doc:"When every earlier version ends: RFC 3339, or a date for its midnight in UTC"`
	Changes  map[string]clearable[VersionChangeRequest] `json:"changes,omitempty" doc:"By the name of a type. One that is absent stays as it is, and null removes its change"`
}

// VersionChangeRequest gives a type its shape from a version on.
type VersionChangeRequest struct {
	Schema    json.RawMessage `json:"schema,omitempty"`
	Example   json.RawMessage `json:"example,omitempty"`
	Downgrade *string         `json:"downgrade,omitempty" doc:"CEL over payload, which gives the payload of the version before. Required in a new change"`
}

// Dated is the path of a version.
type Dated struct {
	Date string `path:"date" doc:"Such as 2027-03-01"`
}

func (r VersionRequest) changes() map[string]*eventtype.ChangeSpec {
	changes := map[string]*eventtype.ChangeSpec{}
	for name, c := range r.Changes {
		changes[name] = nil
		if !c.null {
			changes[name] = &eventtype.ChangeSpec{Schema: c.value.Schema, Example: c.value.Example, Downgrade: c.value.Downgrade}
		}
	}
	return changes
}

func (a *api) versions() {
	operate(a, putRoute[Version](a, "PUT /versions/{date}", "putVersion", "Create or change a version. Its downgrades are tried on the examples and on recent events"),
		func(ctx context.Context, op auth.Operator, in *struct {
			Dated
			Body VersionRequest
		}) (*putReply[Version], error) {
			request := eventtype.VersionRequest{Version: in.Date, Notes: in.Body.Notes.value, Draft: in.Body.Draft.value, SunsetAt: in.Body.SunsetAt.value}
			created, failures, err := eventtype.PutVersion(ctx, a.DB, op, request, in.Body.changes())
			if err != nil {
				return nil, err
			}
			saved, err := eventtype.GetVersion(ctx, a.DB, in.Date)
			return put(fromVersion(saved, op, failures), created), err
		})

	operate(a, route("GET /versions/{date}", "getVersion", "Get a version", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *Dated) (*reply[Version], error) {
			found, err := eventtype.GetVersion(ctx, a.DB, in.Date)
			failures, failuresErr := eventtype.Failures(ctx, a.DB)
			return &reply[Version]{fromVersion(found, op, failures)}, cmp.Or(err, failuresErr)
		})

	operate(a, route("GET /versions", "listVersions", "List versions", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *Paging) (*reply[List[Version]], error) {
			page, err := eventtype.ListVersions(ctx, a.DB, in.request())
			failures, failuresErr := eventtype.Failures(ctx, a.DB)
			return list(page, func(v eventtype.Version) Version { return fromVersion(v, op, failures) }), cmp.Or(err, failuresErr)
		})

	operate(a, route("DELETE /versions/{date}", "deleteVersion", "Delete a version that is not in use", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *Dated) (*struct{}, error) {
			return nil, eventtype.DeleteVersion(ctx, a.DB, op, in.Date)
		})
}
