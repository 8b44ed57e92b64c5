package web

import (
	"crypto/rand"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/policy"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) newEndpoint(v visit) error {
	if err := v.Scope.Require(auth.EditEndpoints); err != nil {
		return err
	}
	return p.showEndpointForm(v, http.StatusOK, views.EndpointForm{MaxInFlight: strconv.Itoa(endpoint.DefaultMaxInFlight), CaptureBytes: "0"})
}

func (p *portal) createEndpoint(v visit) error {
	form, fields := readEndpointForm(v)
	e, _, err := p.endpoints.Create(v.ctx, v.Scope, fields, v.FormValue("key"))
	if err != nil {
		return p.refuseEndpointForm(v, form, err)
	}
	return v.done(endpointAdded, v.Link("endpoints", e.ID))
}

func (p *portal) editEndpoint(v visit) error {
	e, err := p.editable(v)
	if err != nil {
		return err
	}
	form := views.EndpointForm{
		ID: e.ID, URL: e.URL, Description: e.Description,
		EventTypes: strings.Join(e.EventTypes, "\n"), MaxInFlight: strconv.Itoa(e.MaxInFlight), CaptureBytes: strconv.Itoa(e.CaptureBytes),
	}
	if e.RetryPolicy != nil {
		form.RetryPolicy = *e.RetryPolicy
	}
	return p.showEndpointForm(v, http.StatusOK, form)
}

func (p *portal) updateEndpoint(v visit) error {
	form, fields := readEndpointForm(v)
	if _, err := p.endpoints.Update(v.ctx, v.Scope, form.ID, fields); err != nil {
		return p.refuseEndpointForm(v, form, err)
	}
	return v.done(endpointSaved, v.Link("endpoints", form.ID))
}

func readEndpointForm(v visit) (views.EndpointForm, endpoint.Fields) {
	form := views.EndpointForm{
		ID: v.Param("id"), URL: v.FormValue("url"), Description: v.FormValue("description"),
		EventTypes: v.FormValue("event_types"), RetryPolicy: v.FormValue("retry_policy"), MaxInFlight: v.FormValue("max_in_flight"),
		CaptureBytes: v.FormValue("capture_response_bytes"),
	}
	return form, endpoint.Fields{
		URL: &form.URL, Description: &form.Description, EventTypes: new(splitList(form.EventTypes)), RetryPolicy: &form.RetryPolicy,
		MaxInFlight: wholeNumber(form.MaxInFlight), CaptureBytes: wholeNumber(form.CaptureBytes),
	}
}

// splitList reads entries that are one to a line, or parted by commas.
func splitList(typed string) []string {
	entries := strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || r == '\n' })
	return slices.DeleteFunc(entries, func(entry string) bool { return strings.TrimSpace(entry) == "" })
}

var groupedDigits = regexp.MustCompile(`^\d{1,3}([, ]\d{3})+$`)

// wholeNumber is nil for an empty field. What is not a number becomes -1, to be
// refused as out of range.
func wholeNumber(typed string) *int {
	if typed = strings.TrimSpace(typed); typed == "" {
		return nil
	}
	if groupedDigits.MatchString(typed) {
		typed = strings.NewReplacer(",", "", " ", "").Replace(typed)
	}
	n, err := strconv.Atoi(typed)
	if err != nil {
		n = -1
	}
	return &n
}

// refuseEndpointForm shows the form again as it was typed, with its fault marked.
func (p *portal) refuseEndpointForm(v visit, form views.EndpointForm, err error) error {
	refused, status, ok := formFault(err)
	if !ok {
		return err
	}
	form.Form = refused
	return p.showEndpointForm(v, status, form)
}

func (p *portal) showEndpointForm(v visit, status int, form views.EndpointForm) (err error) {
	form.Key = rand.Text()
	form.Policies, err = keyset.All(func(r keyset.Request) (keyset.Page[policy.Policy], error) { return policy.List(v.ctx, p.DB, r) })
	if err != nil {
		return err
	}
	return render(v, status, views.EndpointFormPage(v.Page, form))
}
