package site

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// Reader is the owner, in a browser.
type Reader struct {
	*browser.Page
	t      *testing.T
	Home   string
	clicks int
}

// NewReader opens a browser. home is the address of the overview.
func NewReader(t *testing.T, home string) *Reader {
	t.Helper()
	return &Reader{Page: browser.Open(t), t: t, Home: home}
}

// Browse logs in, after the given preparations, and opens the overview.
func (s Scene) Browse(t *testing.T, prepare ...func(*browser.Page)) *Reader {
	t.Helper()
	r := NewReader(t, s.URL+"/a/acme")
	for _, step := range prepare {
		step(r.Page)
	}
	r.Go(s.URL + "/login")
	r.Fill("#email", "owner@example.com")
	r.Fill("#password", rig.Password)
	r.Submit("main form button")
	return r
}

// restart goes back to the overview, and resets the count of clicks.
func (r *Reader) restart() {
	r.t.Helper()
	r.Go(r.Home)
	r.clicks = 0
}

// Follow clicks, and fails the test on the fourth click since the overview.
func (r *Reader) Follow(selector string) {
	r.t.Helper()
	if r.clicks++; r.clicks > 3 {
		r.t.Errorf("%s is click %d from the overview", selector, r.clicks)
	}
	r.Submit(selector)
}

// Search looks for text from the overview.
func (r *Reader) Search(text string) {
	r.t.Helper()
	r.restart()
	r.Fill("#search", text)
	r.Follow(".search button")
}

// Sees fails the test unless an element's text holds every part.
func (r *Reader) Sees(selector string, parts ...string) {
	r.t.Helper()
	got := strings.Join(strings.Fields(r.Text(selector)), " ")
	testenv.WantIn(r.t, selector, got, parts...)
}

// StaysPut returns a check that the page has not been loaded again.
func (r *Reader) StaysPut() (check func()) {
	r.t.Helper()
	browser.Eval[bool](r.Page, "window.stayed = true")
	return func() {
		r.t.Helper()
		if !browser.Eval[bool](r.Page, "window.stayed === true") {
			r.t.Error("the page was loaded again")
		}
		if problems := r.ConsoleErrors(); len(problems) > 0 {
			r.t.Errorf("the console has %q", problems)
		}
	}
}

// Returns acts as a reader who comes back to the tab, which refreshes it at once.
func (r *Reader) Returns() {
	r.t.Helper()
	browser.Eval[bool](r.Page, `document.dispatchEvent(new Event("visibilitychange")) && new Promise((done) => setTimeout(done, 0, true))`)
}
