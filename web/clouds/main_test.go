// Package clouds_test delivers to moto and SeaweedFS, and reads back with AWS's own client.
package clouds_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/api"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	endpoints = "/api/v1/accounts/acme/endpoints"
	// oddPayload changes if anything parses it and writes it again.
	oddPayload = `{"z": 1.10,  "a": "Zoë <&> \u00e9 😀\n", "n": 9007199254740993}`
)

// servers are started once, for all of the tests that need them.
type servers struct {
	moto    moto
	seaweed string
}

func TestWithRealServices(t *testing.T) {
	t.Parallel()
	all := servers{newMoto(t), testenv.NewSeaweedFS(t)}
	for name, test := range map[string]func(*testing.T, servers){
		"QueueGetsTheBytesAndTheSignature":           queueGetsTheBytesAndTheSignature,
		"QueueGetsAlertsThatAPublicKeyVerifies":      queueGetsAlertsThatAPublicKeyVerifies,
		"FIFOQueueDropsARetryAndTakesAReplay":        fifoQueueDropsARetryAndTakesAReplay,
		"BusGetsAnEnvelopeThatRulesMatch":            busGetsAnEnvelopeThatRulesMatch,
		"BucketGetsOneObjectForEachEvent":            bucketGetsOneObjectForEachEvent,
		"RefusalsAreExplainedInTheServicesWords":     refusalsAreExplainedInTheServicesWords,
		"ThrottlingSlowsDownAndAHangIsTheirs":        throttlingSlowsDownAndAHangIsTheirs,
		"RecoveryGivesUpOnAMissingQueue":             recoveryGivesUpOnAMissingQueue,
		"CurlOnThePageReachesTheService":             curlOnThePageReachesTheService,
		"RoleSendsWithItsOwnCredentials":             roleSendsWithItsOwnCredentials,
		"FailureOfSTSIsOursAndADenialIsTheirs":       failureOfSTSIsOursAndADenialIsTheirs,
		"BadRoleOrKeyNamesItsCauseAndStoresNothing":  badRoleOrKeyNamesItsCauseAndStoresNothing,
		"OwnIdentityComesFromWhatTheEnvironmentSays": ownIdentityComesFromWhatTheEnvironmentSays,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, all)
		})
	}
}

// scene is the account acme with its owner. Its retry policy "once" makes one attempt, and "quick" several.
type scene struct {
	*site.Site
	t        *testing.T
	scope    auth.Scope
	owner    *site.Client
	settings config.AWS
}

func newScene(t *testing.T, aws config.AWS) scene {
	t.Helper()
	s := scene{Site: site.New(t, func(s *config.Settings) { s.AWS = aws }), t: t, settings: aws}
	s.scope = s.Account("acme")
	s.owner = s.Member(s.scope, "owner@example.com", auth.Owner)
	for name, attempts := range map[string]int{"once": 1, "quick": 6} {
		_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, name, retrypolicy.Spec{DelaysSeconds: []float64{0.05}, MaxAttempts: attempts, TimeoutSeconds: new(60.0)})
		s.Must(err)
	}
	return s
}

func (s scene) startWorker() (stop func()) {
	return s.StartWorker(func(c *worker.Config) { c.STS = awssts.New(s.settings, s.Log) })
}

// request is an endpoint's fields, as the API takes them.
type request struct {
	Kind        string            `json:"kind,omitempty"`
	URL         string            `json:"url"`
	AWS         api.AWS           `json:"aws,omitzero"`
	EventTypes  []string          `json:"event_types,omitempty"`
	RetryPolicy string            `json:"retry_policy,omitempty"`
	Transform   string            `json:"transform,omitempty"`
	Format      string            `json:"format,omitempty"`
	Ordered     bool              `json:"ordered,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Alerts      bool              `json:"alerts,omitempty"`
	Signature   string            `json:"signature,omitempty"`
	Capture     int               `json:"capture_response_bytes,omitempty"`
}

type made struct {
	ID, Kind, URL, Secret string
	AWS                   api.AWS
}

func (s scene) post(r request) site.Response {
	s.t.Helper()
	r.RetryPolicy = cmp.Or(r.RetryPolicy, "once")
	body, err := json.Marshal(r)
	s.Must(err)
	return s.API.Do("POST", endpoints, string(body))
}

func (s scene) add(r request) made {
	s.t.Helper()
	return site.JSON[made](s.post(r).Want(201))
}

func (s scene) refuses(r request, status int, cause string) {
	s.t.Helper()
	s.StoresNothing(cause, func() {
		if got := s.post(r); got.Status != status || !strings.Contains(got.Body, cause) || strings.Contains(got.Body, "hunter2") {
			s.t.Errorf("want %d and %q, but %s", status, cause, got)
		}
	})
}

// send publishes an event that one endpoint takes, and waits until its delivery is in the state.
func (s scene) send(eventType, payload string, state history.State) history.Delivery {
	s.t.Helper()
	return s.WaitState(s.scope, s.Publish(s.scope, eventType, payload).Deliveries[0].ID, state)
}

func (s scene) page(d history.Delivery) site.Response {
	s.t.Helper()
	return s.owner.Get("/a/acme/deliveries/" + d.ID).Want(200)
}

func (s scene) replay(d history.Delivery) {
	s.t.Helper()
	s.page(d).Form("#delivery .heading form").Submit().Want(303)
	s.WaitAttempts(s.scope, d.ID, len(d.Attempts)+1)
}

// front stands before a real service, and plays the faults that it cannot be made to have.
type front struct {
	URL   string
	proxy *httputil.ReverseProxy
	// pass answers while no fault is to be played.
	pass http.HandlerFunc

	mu     sync.Mutex
	faults []http.HandlerFunc
	// signers has the Authorization header of each request.
	signers []string
}

func newFront(t *testing.T, service string) *front {
	f := &front{proxy: httputil.NewSingleHostReverseProxy(testenv.URL(t, service))}
	f.pass = f.proxy.ServeHTTP
	f.URL = testenv.Serve(t, func(w http.ResponseWriter, r *http.Request) { f.next(r)(w, r) })
	return f
}

func (f *front) next(r *http.Request) http.HandlerFunc {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.signers = append(f.signers, r.Header.Get("Authorization"))
	if len(f.faults) == 0 {
		return f.pass
	}
	fault := f.faults[0]
	f.faults = f.faults[1:]
	return fault
}

// play has the next requests answered by these.
func (f *front) play(faults ...http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = faults
}

// signedBy counts the requests that a key has signed.
func (f *front) signedBy(keyID string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(strings.Join(f.signers, "\n"), "Credential="+keyID)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}
