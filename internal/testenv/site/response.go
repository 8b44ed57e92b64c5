package site

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Response is an answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string

	request string
	client  *Client
}

func (r Response) String() string {
	body := r.Body
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		body = r.Text("main")
	}
	return fmt.Sprintf("%.200s answered %d %s%.600s", r.request, r.Status, r.Location(), body)
}

// Want ends the test unless the response has the status.
func (r Response) Want(status int) Response {
	r.client.t.Helper()
	if r.Status != status {
		r.client.t.Fatalf("want %d, but %s", status, r)
	}
	return r
}

// WantBody fails the test unless the body holds the text.
func (r Response) WantBody(text string) {
	r.client.t.Helper()
	testenv.WantIn(r.client.t, "the answer to "+r.request, r.Body, text)
}

// Location is where a redirect leads.
func (r Response) Location() string { return r.Header.Get("Location") }

// Follow loads the page that a 303 leads to.
func (r Response) Follow() Response {
	r.client.t.Helper()
	return r.client.Get(r.Want(http.StatusSeeOther).Location())
}

// Land follows every 303, and returns the answer at the end.
func (r Response) Land() Response {
	r.client.t.Helper()
	for hops := 0; r.Status == http.StatusSeeOther && hops < 10; hops++ {
		r = r.Follow()
	}
	return r
}

// JSON decodes a response.
func JSON[T any](r Response) (value T) {
	r.client.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.client.t.Fatalf("%s: %v", r, err)
	}
	return value
}

// Find returns the elements of a page that match a CSS selector.
func (r Response) Find(selector string) *goquery.Selection {
	page, _ := goquery.NewDocumentFromReader(strings.NewReader(r.Body)) // any text parses as HTML
	return page.Find(selector)
}

// Text is the text of all matches, with its white space collapsed.
func (r Response) Text(selector string) string {
	return strings.Join(strings.Fields(r.Find(selector).Text()), " ")
}

// Form is a form of a page, holding the values that a browser would send.
type Form struct {
	url.Values
	action string
	client *Client
}

// Form returns the one POST form that matches.
func (r Response) Form(selector string) Form {
	r.client.t.Helper()
	found := r.Find(selector).Filter("form[method=post]")
	if found.Length() != 1 {
		r.client.t.Fatalf("%d forms match %s: %s", found.Length(), selector, r)
	}
	form := Form{Values: url.Values{}, action: found.AttrOr("action", ""), client: r.client}
	for _, control := range found.Find("[name]").EachIter() {
		value := control.AttrOr("value", "")
		if control.Is("[type=checkbox], [type=radio]") {
			if value = control.AttrOr("value", "on"); !control.Is("[checked]") {
				continue
			}
		}
		switch goquery.NodeName(control) {
		case "textarea":
			value = strings.ReplaceAll(control.Text(), "\n", "\r\n")
		case "select":
			value = control.Find("option[selected]").AttrOr("value", control.Find("option").AttrOr("value", ""))
		}
		form.Add(control.AttrOr("name", ""), value)
	}
	return form
}

// Action is where the form is sent.
func (f Form) Action() string { return f.action }

// Submit fills in fields, as Fill takes them, and sends the form.
func (f Form) Submit(fields ...string) Response {
	f.client.t.Helper()
	return f.client.Do(http.MethodPost, f.action, f.Fill(fields...).Encode())
}

// Fill sets fields, given as name, value, name, value.
func (f Form) Fill(fields ...string) Form {
	f.client.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		if !f.Has(fields[i]) {
			f.client.t.Fatalf("the form for %s has no field %s", f.action, fields[i])
		}
		f.Set(fields[i], fields[i+1])
	}
	return f
}

// To returns the form as a button with that formaction sends it.
func (f Form) To(action string) Form {
	f.action = action
	return f
}
