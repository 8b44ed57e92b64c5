package site

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/web" //nolint:depguard // this fixture serves web, and only tests import it
)

// BehindPooler starts a second web server, which reaches the database through
// PgBouncer in transaction mode, and returns its URL.
func (s *Site) BehindPooler(serverConnections int) string {
	s.t.Helper()
	const poolSize = 8
	db := rig.Open(s.t, testenv.PgBouncerURL(s.t, s.DB.Pool.Config().ConnString(), serverConnections), poolSize)
	config := s.config
	config.DB = db
	handler, err := web.New(config)
	s.Must(err)
	return testenv.Serve(s.t, handler.ServeHTTP)
}

// Delayed serves the site at another URL, over a line on which each answer to a POST takes
// the latency to come back. posts counts the forms that have arrived there.
func (s *Site) Delayed(latency time.Duration) (url string, posts func() int64) {
	var count atomic.Int64
	return testenv.Serve(s.t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			count.Add(1)
			w = lateWriter{w, latency}
		}
		s.handler.ServeHTTP(w, r)
	}), count.Load
}

type lateWriter struct {
	http.ResponseWriter
	latency time.Duration
}

func (w lateWriter) WriteHeader(status int) {
	time.Sleep(w.latency)
	w.ResponseWriter.WriteHeader(status)
}
