package portal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	views "github.com/waybill-project/waybill/views/portal"
)

// The labels of the settings that are not one text each.
const (
	eventTypesLabel = "Event types"
	channelsLabel   = "Channels"
	headersLabel    = "Custom headers"
	orderedLabel    = "Deliver in order"
)

// savedForm is the edit form as it opens.
func savedForm(e endpoint.Editable) views.EndpointForm {
	f := views.EndpointForm{
		ID: e.ID, URL: e.URL, Description: e.Description, EventTypes: e.EventTypes, Channels: e.Channels, RetryPolicy: *cmp.Or(e.RetryPolicy, new("")),
		MaxInFlight: strconv.Itoa(e.MaxInFlight), CaptureBytes: strconv.Itoa(e.CaptureBytes), Filter: e.Filter, Ordered: e.Ordered, ByKey: e.OrderBy == endpoint.ByKey,
		Legacy: *cmp.Or(e.Legacy, &message.Legacy{Content: message.Body, Encoding: message.Hex, Key: message.DecodedKey}), Version: e.SettingsVersion,
		Transform: e.Transform.Expression, Format: string(e.Transform.Format), EventVersion: string(e.Version), Alerts: e.Alerts,
		OAuth2: *cmp.Or(e.Credentials.OAuth2, &credential.OAuth2{}), TLS: *cmp.Or(e.Credentials.TLS, &credential.TLS{}),
		Kind: e.Kind, AWS: *cmp.Or(e.Credentials.AWS, &credential.AWS{}),
	}
	f.Scopes = strings.Join(f.OAuth2.Scopes, " ")
	if e.RateLimit != nil {
		f.RateLimit = fmt.Sprint(*e.RateLimit)
	}
	for _, h := range e.Headers {
		f.Headers += h.Name + ": " + h.Value + "\n"
	}
	shown := []string{labelled(orderedLabel, f.Order())}
	for _, s := range textSettings(&f) {
		shown = append(shown, labelled(s.label, *s.value))
	}
	for _, name := range f.EventTypes {
		shown = append(shown, listed(eventTypesLabel, name))
	}
	for _, name := range f.Channels {
		shown = append(shown, listed(channelsLabel, name))
	}
	for _, line := range lines(f.Headers) {
		shown = append(shown, listed(headersLabel, line))
	}
	shown = append(shown, whole(eventTypesLabel, f.EventTypes), whole(channelsLabel, f.Channels))
	f.Shown = version.Of(shown...)
	return f
}

type textSetting struct {
	label string
	value *string
}

func textSettings(f *views.EndpointForm) []textSetting {
	return []textSetting{
		{"URL", &f.URL}, {"Description", &f.Description}, {"Filter", &f.Filter}, {"Retries", &f.RetryPolicy},
		{"Requests at once", &f.MaxInFlight}, {"Requests a second", &f.RateLimit}, {"Bytes to keep of an error response", &f.CaptureBytes},
		{"Legacy signature's header", &f.Legacy.Header}, {"Legacy signature's prefix", &f.Legacy.Prefix},
		{"Legacy signature's content", &f.Legacy.Content}, {"Legacy signature's encoding", &f.Legacy.Encoding},
		{"Legacy signature's timestamp header", &f.Legacy.TimestampHeader}, {"Legacy signature's key", &f.Legacy.Key},
		{"Format", &f.Format}, {"Transform", &f.Transform}, {"Version", &f.EventVersion},
		{"Token URL", &f.OAuth2.TokenURL}, {"Client id", &f.OAuth2.ClientID}, {"Client secret", &f.OAuth2.ClientSecret},
		{"Scopes", &f.Scopes}, {"Audience", &f.OAuth2.Audience}, {"Resource", &f.OAuth2.Resource},
		{"Client certificate", &f.TLS.ClientCertificate}, {"Client key", &f.TLS.ClientKey}, {"Your own CA", &f.TLS.CA},
		{"Region", &f.AWS.Region}, {"Event bus", &f.AWS.EventBus}, {"Role", &f.AWS.RoleARN},
		{"Access key id", &f.AWS.AccessKeyID}, {"Secret access key", &f.AWS.SecretAccessKey},
	}
}

// labelled spells a value the same before and after a browser has had it.
func labelled(label, value string) string {
	return label + "=" + strings.Join(lines(value), "\n")
}

// listed is labelled for an item of a list. Only in a channel does letter case matter.
func listed(label, item string) string {
	if label != channelsLabel {
		item = strings.ToLower(item)
	}
	return labelled(label, item)
}

// whole is labelled for all of a list, in any order.
func whole(label string, items []string) string {
	spelled := each.Map(items, func(item string) string { return listed(label, item) })
	slices.Sort(spelled)
	return labelled("All "+label, strings.Join(slices.Compact(spelled), "\n"))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
}

// mergeForms brings into a form what has been saved since it was opened. Where both
// changed one setting, what was typed stays. It lists those changes for the reader.
func mergeForms(typed, saved views.EndpointForm) views.EndpointForm {
	m := merger{shown: typed.Shown}
	for i, theirs := range textSettings(&saved) {
		mine := textSettings(&typed)[i].value
		*mine = m.text(theirs.label, *mine, *theirs.value)
	}
	typed.SetOrder(m.text(orderedLabel, typed.Order(), saved.Order()))
	typed.EventTypes = m.choice(eventTypesLabel, typed.EventTypes, saved.EventTypes)
	typed.Channels = m.choice(channelsLabel, typed.Channels, saved.Channels)
	typed.Headers = strings.Join(m.list(headersLabel, lines(typed.Headers), lines(saved.Headers)), "\n")
	typed.Version, typed.Shown, typed.Changes = saved.Version, saved.Shown, m.changes
	return typed
}

type merger struct {
	shown   version.Version
	changes []views.Change
}

func (m *merger) text(label, typed, saved string) string {
	if m.shown.Has(labelled(label, saved)) {
		return typed
	}
	if m.shown.Has(labelled(label, typed)) {
		typed = saved
	}
	m.changes = append(m.changes, views.Change{Label: label, Saved: saved, Replaced: labelled(label, typed) != labelled(label, saved)})
	return typed
}

// choice is list for a list in which none means all. Merging item by item could come to
// none, which neither person chose, or drop what one of them wanted. Such a list is one value.
func (m *merger) choice(label string, typed, saved []string) []string {
	byItem := merger{shown: m.shown}
	if merged := byItem.list(label, typed, saved); len(typed) > 0 && len(saved) > 0 && len(merged) > 0 {
		m.changes = append(m.changes, byItem.changes...)
		return merged
	}
	if m.shown.Has(whole(label, saved)) {
		return typed
	}
	if m.shown.Has(whole(label, typed)) {
		typed = saved
	}
	m.changes = append(m.changes, views.Change{Label: label, Saved: strings.Join(saved, ", "), All: len(saved) == 0, Replaced: whole(label, typed) != whole(label, saved)})
	return typed
}

func (m *merger) list(label string, typed, saved []string) []string {
	for i, item := range typed { // a checkbox has the catalogue's letter case
		if same := slices.IndexFunc(saved, func(s string) bool { return listed(label, s) == listed(label, item) }); same >= 0 {
			typed[i] = saved[same]
		}
	}
	merged := version.Merge(typed, saved, func(item string) bool { return m.shown.Has(listed(label, item)) })
	if !slices.Equal(merged, typed) {
		m.changes = append(m.changes, views.Change{Label: label, Saved: strings.Join(saved, ", ")})
	}
	return merged
}
