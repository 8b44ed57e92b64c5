package portal_test

import (
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const (
	largeAmount = `{"amount": 500}`
	noAmount    = `{}`
	// brokenFilter fails on noAmount, and soundFilter is false for it.
	brokenFilter = "payload.amount > 100"
	soundFilter  = "has(payload.amount) && payload.amount > 100"
)

// edit changes one of an endpoint's settings.
func (w *world) edit(e *playedEndpoint) {
	if e.status == endpoint.Deleted {
		return
	}
	switch w.random.IntN(10) {
	case 0:
		w.setPrefix(e, pick(w.random, "invoice.", "order.", ""))
	case 1, 2:
		e.channel = pick(w.random, "", "", "eu", "us")
		w.patch(e, `"channels": `+listOf(e.channel))
	case 3, 4:
		w.setFilter(e, pick(w.random, "", brokenFilter, soundFilter))
	case 5:
		w.setRetries(e, !e.retries)
	case 6:
		// Sends that are queued already would keep the order of their due times.
		w.setOrdered(e, !e.ordered && !slices.ContainsFunc(w.deliveriesTo(e), w.owed))
	case 7:
		w.locked(func() { e.urls++ })
		w.patch(e, fmt.Sprintf(`"url": "%s%s/v%d"`, w.Receiver.URL, e.path, e.urls))
	case 8:
		w.changeCredentials(e)
	default:
		w.changeWhatExplainsNothing(e)
	}
}

func (w *world) patch(e *playedEndpoint, members string) {
	w.note(e.path, "gets", fmt.Sprintf("%.60s", members))
	w.API.Do("PATCH", site.AcmeAPI+"/endpoints/"+e.id, "{"+members+"}").Want(200)
}

func typesWith(prefix string) string {
	if prefix == "" {
		return listOf("")
	}
	return listOf(prefix + "*")
}

func (w *world) setPrefix(e *playedEndpoint, prefix string) {
	e.prefix = prefix
	w.patch(e, `"event_types": `+typesWith(prefix))
}

func (w *world) setFilter(e *playedEndpoint, filter string) {
	e.filter = filter
	w.patch(e, fmt.Sprintf(`"filter": %q`, filter))
}

func (w *world) setRetries(e *playedEndpoint, retries bool) {
	e.retries = retries
	w.patch(e, fmt.Sprintf(`"retry_policy": %q`, map[bool]string{true: "patient", false: "once"}[retries]))
}

func (w *world) setOrdered(e *playedEndpoint, ordered bool) {
	e.ordered = ordered
	w.patch(e, fmt.Sprintf(`"ordered": %t`, ordered))
}

func (w *world) changeCredentials(e *playedEndpoint) {
	w.locked(func() { e.credentials++ })
	switch w.random.IntN(5) {
	case 0:
		w.note(e.path, "gets a new secret")
		w.API.Do("POST", site.AcmeAPI+"/endpoints/"+e.id+"/rotate-secret", "{}").Want(200)
	case 1:
		w.patch(e, fmt.Sprintf(`"headers": {"X-Key": "key %d"}`, e.credentials))
	case 2:
		w.patch(e, fmt.Sprintf(`"legacy_signature": {"header": "X-Signature-%d"}`, e.credentials))
	case 3:
		w.patch(e, fmt.Sprintf(`"oauth2": {"token_url": %q, "client_id": "a", "client_secret": "secret %d"}`, w.tokens.URL, e.credentials))
	default:
		w.patch(e, fmt.Sprintf(`"tls": {"ca": %q}`, receiver.NewAuthority(w.t).PEM))
	}
}

// changeWhatExplainsNothing makes an edit after which every finding must be as it was.
func (w *world) changeWhatExplainsNothing(e *playedEndpoint) {
	edits := []string{
		`"description": "Another name"`, `"external_id": "own` + e.path[1:] + `"`, `"metadata": {"team": "billing"}`,
		`"rate_limit_per_second": 10000`, `"capture_response_bytes": 100`,
		`"transform": "{\"of\": id}", "format": null`, `"transform": null, "format": "cloudevents"`,
	}
	if w.incident == nil || w.incident.ended {
		edits = append(edits, `"max_in_flight": 4`)
	}
	w.patch(e, pick(w.random, edits...))
}
