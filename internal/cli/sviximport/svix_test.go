package sviximport_test

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/sviximport"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const endpointsPath = "/app/app_1/endpoint"

var secret = "whsec_" + strings.Repeat("A", 32)

// scene is a Waybill, and a server that answers as hosted Svix does. A second Waybill has
// no headers that can be read, transformations, flags, versions or older field names.
type scene struct {
	*rig.Rig
	t      *testing.T
	source sviximport.Source
	keys   sviximport.Keys

	mu       sync.Mutex
	replies  map[string]string
	requests int
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{Rig: rig.New(t), t: t, replies: map[string]string{}}
	s.list("/event-type")
	s.list("/app", `{"id": "app_1", "uid": "acme", "name": "Acme"}`)
	s.list(endpointsPath)
	var err error
	s.source, err = sviximport.NewSource(testenv.Serve(t, s.serve), "a token")
	s.Must(err)
	return s
}

func (s *scene) serve(w http.ResponseWriter, request *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := strings.TrimPrefix(request.URL.Path, "/api/v1")
	usual := map[string]string{"secret": `{"key": "` + secret + `"}`, "headers": `{"headers": {}, "sensitive": []}`}
	reply := cmp.Or(s.replies[path], usual[path[strings.LastIndexByte(path, '/')+1:]])
	if s.requests++; s.requests == 2 {
		w.WriteHeader(http.StatusTooManyRequests)
	} else if reply == "" {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(w, reply)
}

func (s *scene) set(path, reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[path] = reply
}

func (s *scene) list(path string, items ...string) {
	s.set(path, `{"done": true, "data": [`+strings.Join(items, ",")+`]}`)
}

// run returns the notes, with the error that the import ended in as their last line.
func (s *scene) run(wantNotes ...string) string {
	s.t.Helper()
	var notes strings.Builder
	if err := (&sviximport.Import{From: s.source, Keys: s.keys, Endpoints: s.Endpoints, Operator: s.Operator, Out: io.Discard, Notes: &notes}).Run(s.t.Context()); err != nil {
		notes.WriteString("error: " + err.Error())
	}
	testenv.WantIn(s.t, "the list of notes", notes.String(), wantNotes...)
	if strings.Contains(notes.String(), "error: ") && !strings.Contains(strings.Join(wantNotes, ""), "error: ") {
		s.t.Fatal(notes.String())
	}
	return notes.String()
}

func (s *scene) endpoint(svixID string) endpoint.Endpoint {
	s.t.Helper()
	scope, err := s.Operator.Scope(s.t.Context(), "acme")
	s.Must(err)
	found, err := s.Endpoints.Resolve(s.t.Context(), scope, svixID)
	s.Must(err)
	return found
}
