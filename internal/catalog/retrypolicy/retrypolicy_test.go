package retrypolicy_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var plain = retrypolicy.Spec{DelaysSeconds: []float64{1}, MaxAttempts: 2}

func TestPoliciesGiveTheirPublishedSchedules(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Policy("own", 8, 60, 300, 1800)
	for _, c := range []struct {
		name       string
		attempts   int
		jitter     float64
		longest    time.Duration
		retryAfter bool
		gaps       []float64
		window     float64
	}{
		{"exponential", 10, 0.1, time.Hour, true, []float64{30, 60, 120, 240, 480, 960, 1920, 3600, 3600}, 11_010},
		{"fixed", 10, 0, 30 * time.Second, false, slices.Repeat([]float64{30}, 9), 270},
		{"standard", 10, 0.1, 24 * time.Hour, true, []float64{5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400}, 272_105},
		{"own", 8, 0, time.Hour, true, []float64{60, 300, 1800, 1800, 1800, 1800, 1800}, 9_360},
	} {
		p, err := retrypolicy.Get(t.Context(), r.DB, c.name)
		r.Must(err)
		var gaps []float64
		for _, gap := range p.Gaps() {
			gaps = append(gaps, gap.Seconds())
		}
		if !slices.Equal(gaps, c.gaps) || p.Window().Seconds() != c.window {
			t.Errorf("%s has the gaps %v and a window of %v s", c.name, gaps, p.Window().Seconds())
		}
		if p.MaxAttempts != c.attempts || p.Jitter != c.jitter || p.MaxGap != c.longest || p.HonorRetryAfter != c.retryAfter ||
			p.Timeout != 10*time.Second || p.BuiltIn != (c.name != "own") {
			t.Errorf("%s is %+v", c.name, p)
		}
	}
}

func TestLongestGapDefaultsToTheLongestDelayWhenThatIsOverAnHour(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p, err := retrypolicy.Get(t.Context(), r.DB, *r.Policy("slow", 3, 7200, 0.25))
	r.Must(err)
	if want := []time.Duration{2 * time.Hour, 250 * time.Millisecond}; p.MaxGap != 2*time.Hour || !slices.Equal(p.Gaps(), want) {
		t.Errorf("the policy is %+v", p)
	}
}

func TestPutReportsWhetherThePolicyIsNewAndIgnoresLetterCase(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for i, name := range []string{" Own ", "OWN"} {
		put, created, err := retrypolicy.Put(t.Context(), r.DB, r.Operator, name, retrypolicy.Spec{DelaysSeconds: []float64{1}, MaxAttempts: i + 1})
		r.Must(err)
		got, err := retrypolicy.Get(t.Context(), r.DB, "oWn")
		r.Must(err)
		if created != (i == 0) || got.Name != "own" || !reflect.DeepEqual(got, put) {
			t.Errorf("%q: created is %v, and %+v was stored as %+v", name, created, put, got)
		}
	}
	var names []string
	for request := (keyset.Request{Limit: 1}); len(names) == 0 || request.Cursor != ""; {
		page, err := retrypolicy.List(t.Context(), r.DB, request)
		r.Must(err)
		names, request.Cursor = append(names, page.Items[0].Name), page.Next
	}
	if want := []string{"own", "standard", "fixed", "exponential"}; !slices.Equal(names, want) {
		t.Errorf("the list is %v, want %v", names, want)
	}
}

func TestDeliveryKeepsItsVersionThroughAnEditAndADeletion(t *testing.T) {
	r, scope := rig.Acme(t)
	e := r.Endpoint(scope, rig.NewReceiver(t).URL, endpoint.Fields{RetryPolicy: r.Policy("own", 3, 60)})
	first := r.PublishOne(scope)
	r.Policy("own", 2, 5)
	second := r.PublishOne(scope)
	r.Edit(scope, e.ID, endpoint.Fields{RetryPolicy: new("")})
	r.Must(retrypolicy.Delete(t.Context(), r.DB, r.Operator, "own", rig.DefaultPolicy))

	for id, want := range map[string]string{first: "own 3 2m0s", second: "own 2 5s", r.PublishOne(scope): "exponential 10 3h3m30s"} {
		p := r.Delivery(scope, id).Policy
		if got := fmt.Sprint(p.Name, " ", p.MaxAttempts, " ", p.Window()); got != want {
			t.Errorf("a delivery is on %s, want %s", got, want)
		}
	}
}

func TestBadSpecIsRefusedWithItsField(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	before, one := r.Count("retry_policy_versions"), []float64{1}
	for _, c := range []struct {
		field, name string
		spec        retrypolicy.Spec
	}{
		{"name", "", plain},
		{"name", "two words", plain},
		{"name", "..", plain},
		{"name", strings.Repeat("a", 65), plain},
		{"max_attempts", "own", retrypolicy.Spec{DelaysSeconds: one}},
		{"max_attempts", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 51}},
		{"delays_seconds", "own", retrypolicy.Spec{MaxAttempts: 2}},
		{"delays_seconds", "own", retrypolicy.Spec{DelaysSeconds: make([]float64, 51), MaxAttempts: 2}},
		{"delays_seconds[1]", "own", retrypolicy.Spec{DelaysSeconds: []float64{1, -1}, MaxAttempts: 2}},
		{"delays_seconds[0]", "own", retrypolicy.Spec{DelaysSeconds: []float64{1e300}, MaxAttempts: 2}},
		{"jitter", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 2, Jitter: -0.1}},
		{"jitter", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 2, Jitter: 10}},
		{"max_gap_seconds", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 2, MaxGapSeconds: new(-1.0), TimeoutSeconds: new(5.0)}},
		{"timeout_seconds", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 2, TimeoutSeconds: new(0.5)}},
		{"timeout_seconds", "own", retrypolicy.Spec{DelaysSeconds: one, MaxAttempts: 2, TimeoutSeconds: new(61.0)}},
	} {
		_, _, err := retrypolicy.Put(t.Context(), r.DB, r.Operator, c.name, c.spec)
		if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), c.field+": ") {
			t.Errorf("%q with %+v: got %v, want a refusal of %s", c.name, c.spec, err, c.field)
		}
	}
	if r.Count("retry_policy_versions") != before {
		t.Error("a refused policy was stored")
	}
}

func TestPolicyThatIsBuiltInOrInUseIsProtected(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	r.Endpoint(r.Account("acme"), rig.NewReceiver(t).URL, endpoint.Fields{RetryPolicy: r.Policy("used", 1, 1)})
	r.Policy("usual", 1, 1)
	put := func(op auth.Operator, name string) error {
		_, _, err := retrypolicy.Put(ctx, r.DB, op, name, plain)
		return err
	}
	for _, c := range []struct {
		err   error
		kind  fault.Kind
		cause string
	}{
		{put(r.Operator, "Fixed"), fault.KindConflict, "built in"},
		{put(auth.Operator{}, "own"), fault.KindForbidden, "operator key"},
		{retrypolicy.Delete(ctx, r.DB, r.Operator, "fixed", "usual"), fault.KindConflict, "built in"},
		{retrypolicy.Delete(ctx, r.DB, r.Operator, "usual", "usual"), fault.KindConflict, "the default"},
		{retrypolicy.Delete(ctx, r.DB, r.Operator, "used", "usual"), fault.KindConflict, "still uses"},
		{retrypolicy.Delete(ctx, r.DB, r.Operator, "absent", "usual"), fault.KindNotFound, "absent"},
		{retrypolicy.Delete(ctx, r.DB, auth.Operator{}, "usual", "fixed"), fault.KindForbidden, "operator key"},
	} {
		if !fault.Is(c.err, c.kind) || !strings.Contains(c.err.Error(), c.cause) {
			t.Errorf("got %v, want a refusal that says %q", c.err, c.cause)
		}
	}
}
