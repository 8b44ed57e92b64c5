package web_test

import (
	"net/http"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestHeadAnswersAsGetDoesOnEveryRouteAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := newWalk(t)
	owner, sam := w.Member(w.ours.scope, "owner@example.com", auth.Owner), w.Staff("Sam", "sam@example.com", auth.Admin)
	sam.Impersonate("ours", "a ticket", auth.ReadMode)
	callers := map[area][]caller{
		accountArea: {{client: owner}, {client: sam}, {client: w.Visitor()}}, personalArea: {{client: owner}},
		consoleArea: {{client: sam}}, apiArea: {{client: w.API}, {client: w.Visitor()}},
	}
	for _, route := range w.Routes {
		if route.Method != http.MethodGet {
			continue
		}
		for _, c := range callers[areaOf(route.Path)] {
			entries := w.Count("audit_log")
			head := w.send(c, request{http.MethodHead, route.Path, rule{}, w.ours, w.ours})
			if w.Count("audit_log") != entries {
				t.Errorf("%s, and was logged", head)
			}
			get := w.send(c, request{http.MethodGet, route.Path, rule{}, w.ours, w.ours})
			if head.Status != get.Status || head.Location() != get.Location() || get.Body != "" && head.Header.Get("Content-Type") != get.Header.Get("Content-Type") {
				t.Errorf("%s, but %s", get, head)
			}
		}
	}

	link := w.API.PortalLink("ours", `{"email": "ann@example.com", "role": "viewer"}`)
	w.StoresNothing("a HEAD of a link", func() { w.Visitor().Do(http.MethodHead, link, "").Want(200) })
	testenv.WantIn(t, "the Allow header of /logout", owner.Do(http.MethodHead, "/logout", "").Want(405).Header.Get("Allow"), "POST")
}
