package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/store"
)

func note(action audit.Action, row store.Endpoint, detail string) audit.Note {
	return audit.Note{Action: action, SubjectID: row.ID, SubjectName: Name(row.Description, row.URL), Detail: detail}
}

// logChanges says what an edit changed, in words that hold no secret. An edit
// that changed nothing leaves no entry.
func logChanges(ctx context.Context, q *store.Queries, scope auth.Scope, before, after store.Endpoint) error {
	if changes := differences(before, after); len(changes) > 0 {
		if err := audit.Record(ctx, q, scope, note(audit.ChangedEndpoint, after, strings.Join(changes, "\n"))); err != nil {
			return err
		}
	}
	action := audit.EnabledEndpoint
	switch {
	case before.Status == after.Status:
		return nil
	case Status(after.Status) == Paused:
		action = audit.PausedEndpoint
	case Status(after.Status) == Disabled:
		action = audit.DisabledEndpoint
	case Status(before.Status) == Paused:
		action = audit.ResumedEndpoint
	}
	return audit.Record(ctx, q, scope, note(action, after, ""))
}

func differences(before, after store.Endpoint) (changes []string) {
	was := settings(before)
	for i, now := range settings(after) {
		if now.value != was[i].value {
			changes = append(changes, fmt.Sprintf("%s: %.300s → %.300s", now.name, was[i].value, now.value))
		}
	}
	if before.Description != after.Description {
		changes = append(changes, "New description")
	}
	if before.URL == after.URL && !bytes.Equal(before.URLSealed, after.URLSealed) {
		changes = append(changes, "New secret in the URL")
	}
	if !bytes.Equal(before.SecretSealed, after.SecretSealed) {
		changes = append(changes, "New signing secret")
	}
	return changes
}

type setting struct{ name, value string }

func settings(row store.Endpoint) []setting {
	return []setting{
		{"URL", row.URL},
		{"Event types", cmp.Or(strings.Join(row.EventTypes, ", "), "every type")},
		{"Retries", *cmp.Or(row.RetryPolicy, new("the default"))},
		{"Requests at once", fmt.Sprint(row.MaxInFlight)},
		{"Bytes kept of an error reply", fmt.Sprint(row.CaptureBytes)},
	}
}
