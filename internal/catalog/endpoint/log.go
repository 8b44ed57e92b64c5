package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/metadata"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func note(action audit.Action, row store.Endpoint, detail string) audit.Note {
	return audit.Note{Action: action, SubjectID: row.ID, SubjectName: Name(row.Description, row.URL), Detail: detail}
}

// addedDetail is a new endpoint's URL, and what sets it apart from most.
func (r Registry) addedDetail(row store.Endpoint) string {
	detail := row.URL
	if row.Alerts {
		detail += "\nIt gets alerts, and no events"
	}
	if scheme := r.scheme(row); scheme != signature.HMAC {
		detail += "\nSignature: " + scheme.Name()
	}
	return detail
}

// logChanges says what an edit changed, in words that hold no secret. An edit
// that changed nothing leaves no entry.
func (r Registry) logChanges(ctx context.Context, q *store.Queries, scope auth.Scope, before, after store.Endpoint) error {
	if changes := r.differences(before, after); len(changes) > 0 {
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

func (r Registry) differences(before, after store.Endpoint) (changes []string) {
	was := r.fromRow(before).settings()
	for i, now := range r.fromRow(after).settings() {
		if now.value != was[i].value {
			changes = append(changes, fmt.Sprintf("%s: %.300s → %.300s", now.name, was[i].value, now.value))
		}
	}
	if before.Description != after.Description {
		changes = append(changes, "New description")
	}
	if was, now := *cmp.Or(before.ExternalID, new("none")), *cmp.Or(after.ExternalID, new("none")); was != now {
		changes = append(changes, fmt.Sprintf("External id: %s → %s", was, now))
	}
	if !maps.Equal(metadata.Decode(before.Metadata), metadata.Decode(after.Metadata)) {
		changes = append(changes, "New metadata")
	}
	if before.URL == after.URL && !bytes.Equal(before.URLSealed, after.URLSealed) {
		changes = append(changes, "New secret in the URL")
	}
	if !bytes.Equal(before.SecretSealed, after.SecretSealed) {
		changes = append(append(changes, schemeChange(r.scheme(before), r.scheme(after))...), "New signing secret")
	}
	old, _ := r.extras(before) // both were opened by the edit
	now, _ := r.extras(after)
	if now.SvixHeaders != old.SvixHeaders {
		changes = append(changes, "The signature is also sent in svix- headers")
	}
	for _, h := range now.Headers {
		if slices.ContainsFunc(old.Headers, func(o message.Header) bool { return o.Name == h.Name && o.Value != h.Value }) {
			changes = append(changes, "New value of the header "+h.Name)
		}
	}
	return append(changes, newSecrets(r.credentials(before), r.credentials(after))...)
}

func newSecrets(before, after credential.Set) (changes []string) {
	if before.OAuth2 != nil && after.OAuth2 != nil && before.OAuth2.ClientSecret != after.OAuth2.ClientSecret {
		changes = append(changes, "New OAuth2 client secret")
	}
	if before.OAuth2 != nil && after.OAuth2 != nil && before.OAuth2.TokenURL != after.OAuth2.TokenURL && before.Masked().OAuth2.TokenURL == after.Masked().OAuth2.TokenURL {
		changes = append(changes, "New secret in the token URL")
	}
	if before.TLS != nil && after.TLS != nil && before.TLS.ClientKey != after.TLS.ClientKey && after.TLS.ClientKey != "" {
		changes = append(changes, "New client key")
	}
	if before.AWS != nil && after.AWS != nil && before.AWS.SecretAccessKey != after.AWS.SecretAccessKey && after.AWS.SecretAccessKey != "" {
		changes = append(changes, "New secret access key")
	}
	return changes
}

type setting struct{ name, value string }

func (e Endpoint) settings() []setting {
	rate, legacy, oauth2 := "none", "none", "none"
	if e.RateLimit != nil {
		rate = fmt.Sprint(*e.RateLimit, " a second")
	}
	if l := e.Legacy; l != nil {
		legacy = strings.TrimSpace(fmt.Sprintf("%s: %s%s of %s %s", l.Header, l.Prefix, l.Encoding, l.Content, l.TimestampHeader))
		if l.Key == message.TextKey {
			legacy += ", keyed with the secret's text"
		}
	}
	if o := e.Credentials.OAuth2; o != nil {
		oauth2 = strings.TrimSpace(fmt.Sprintf("%s at %s %s %s", o.ClientID, o.TokenURL, strings.Join(o.Scopes, " "), o.Audience))
		if o.Resource != "" {
			oauth2 += " for " + o.Resource
		}
	}
	tls := cmp.Or(e.Credentials.TLS, &credential.TLS{})
	aws := cmp.Or(e.Credentials.AWS, &credential.AWS{})
	return []setting{
		{"URL", e.URL},
		{"Event types", cmp.Or(strings.Join(slices.Sorted(slices.Values(e.EventTypes)), ", "), "every type")},
		{"Channels", cmp.Or(strings.Join(slices.Sorted(slices.Values(e.Channels)), ", "), "every channel")},
		{"Version", e.Version.Name()},
		{"Filter", cmp.Or(e.Filter, "none")},
		{"Retries", *cmp.Or(e.RetryPolicy, new("the default"))},
		{"Requests at once", fmt.Sprint(e.MaxInFlight)},
		{"Rate limit", rate},
		{"Ordered", fmt.Sprint(e.Ordered)},
		{"Ordered by", string(e.OrderBy)},
		{"Custom headers", cmp.Or(strings.Join(e.HeaderNames(), ", "), "none")},
		{"Legacy signature", legacy},
		{"Body", cmp.Or(e.Transform.Expression, e.Transform.Format.Name(), "the payload")},
		{"OAuth2", oauth2},
		{"Region", aws.Region},
		{"Event bus", aws.EventBus},
		{"AWS identity", cmp.Or(aws.RoleARN, aws.AccessKeyID)},
		{"Client certificate", certificates(tls.ClientCertificate)},
		{"Own CA", certificates(tls.CA)},
		{"Bytes kept of an error response", fmt.Sprint(e.CaptureBytes)},
	}
}

// certificates has a hash too, since a new certificate may have the old one's name and date.
func certificates(text string) string {
	if text == "" {
		return "none"
	}
	return fmt.Sprintf("%s (%.4x)", credential.Describe(text), sha256.Sum256([]byte(text)))
}

// HeaderNames lists the custom headers, sorted.
func (e Endpoint) HeaderNames() (names []string) {
	for _, h := range e.Headers {
		names = append(names, h.Name)
	}
	slices.Sort(names)
	return names
}
