package page

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// logView runs a page's handler and, for an impersonator, writes to the audit log what
// came of it. A POST is logged by the function that performs it.
func (s *Site) logView(req Request, handle func(Request) error) error {
	if req.Scope.Who().Kind != auth.ByStaff {
		return handle(req)
	}
	response := req.Response()
	gate := &viewGate{ResponseWriter: response.Writer, log: func() error { return s.recordView(req, audit.Viewed) }}
	response.Writer = gate
	err := handle(req)
	response.Writer = gate.ResponseWriter
	switch {
	case gate.unlogged != nil:
		response.Committed = false // nothing has left, so an error page still can
		response.Header().Del("Content-Type")
		response.Header().Del("Content-Disposition")
		return gate.unlogged
	case err == nil, response.Committed:
		return err
	}
	action := audit.CouldNotOpen
	if fault.Is(err, fault.KindForbidden) {
		action = audit.WasRefused
	}
	if unlogged := s.recordView(req, action); unlogged != nil {
		return unlogged
	}
	return err
}

func (s *Site) recordView(req Request, action audit.Action) error {
	address := *req.Request().URL
	query := address.Query()
	searches := address.Path == req.Link("search") || address.Path == req.Link("events")
	if searches && action == audit.Viewed && strings.TrimSpace(query.Get("q")) != "" {
		// "open" marks the list that /search has just led to.
		return audit.RecordSearch(req.Ctx, s.DB, req.Scope, req.Staff.Impersonation.ID, query.Get("cursor") != "" || query.Has("open"))
	}
	query.Del("q") // the log never takes a search's text
	address.RawQuery = query.Encode()
	page := strings.TrimPrefix(address.RequestURI(), req.Link())
	if page == "" || page[0] == '?' {
		page = "the overview"
	}
	page = fmt.Sprintf("%.1000s", strings.ToValidUTF8(page, ""))
	return audit.RecordView(req.Ctx, s.DB, req.Scope, audit.Note{Action: action, SubjectID: req.Staff.Impersonation.ID, SubjectName: page})
}

// viewGate lets an answer out only once it has been logged.
type viewGate struct {
	http.ResponseWriter
	log      func() error
	unlogged error
}

func (g *viewGate) WriteHeader(status int) {
	g.unlogged = g.log()
	if g.unlogged == nil {
		g.ResponseWriter.WriteHeader(status)
	}
}

func (g *viewGate) Write(p []byte) (int, error) {
	if g.unlogged != nil {
		return len(p), nil
	}
	return g.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (g *viewGate) Unwrap() http.ResponseWriter { return g.ResponseWriter }
