package e2e_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
)

const (
	chart = "../../../docs/examples/helm"
	// `make test-tools` provides these.
	helm           = "../../../bin/helm"
	checkManifests = "../../../bin/checkmanifests"
)

// manifest has the fields that the tests read, of every kind.
type manifest struct {
	Kind     string
	Metadata objectMeta
	Spec     struct {
		Selector json.RawMessage
		Template struct {
			Metadata objectMeta
			Spec     podSpec
		}
	}
}

type objectMeta struct {
	Name                string
	Labels, Annotations map[string]string
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	SecurityContext               struct{ RunAsNonRoot bool }
	Containers                    []struct {
		Image           string
		ImagePullPolicy string
		Args            []string
		Env             []struct{ Name, Value string }
		Ports           []struct{ Name string }
		SecurityContext struct {
			ReadOnlyRootFilesystem   bool
			AllowPrivilegeEscalation *bool
		}
		LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	}
}

func mustOutput(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v (`make test-tools` installs the tests' programs)\n%s%s", cmd, err, out, &said)
	}
	return out
}

// render returns the chart's objects by kind and name, once Kubernetes's own types have taken them.
func render(t *testing.T, flags ...string) map[string]manifest {
	t.Helper()
	mustOutput(t, exec.Command(helm, append([]string{"lint", "--strict", chart}, flags...)...))
	check := exec.Command(checkManifests)
	check.Stdin = bytes.NewReader(mustOutput(t, exec.Command(helm, append([]string{"template", "waybill", chart}, flags...)...)))
	objects := map[string]manifest{}
	for line := range bytes.Lines(mustOutput(t, check)) {
		var m manifest
		testenv.Must(t, json.Unmarshal(line, &m))
		objects[m.Kind+"/"+m.Metadata.Name] = m
	}
	return objects
}

// settings reads a pod's environment as Waybill would.
func (p podSpec) settings(t *testing.T) config.Settings {
	t.Helper()
	var environ []string
	for _, e := range p.Containers[0].Env {
		environ = append(environ, e.Name+"="+e.Value)
	}
	s, err := config.Load(environ)
	testenv.Must(t, err)
	return s
}

func TestChartRendersWhatKubernetesTakes(t *testing.T) {
	t.Parallel()
	always := []string{"Deployment/waybill-web", "Deployment/waybill-worker", "Job/waybill-migrate",
		"PodDisruptionBudget/waybill-web", "PodDisruptionBudget/waybill-worker", "Service/waybill-web"}
	defaults, everything := render(t), render(t, "--values", "testdata/every-value.yaml")
	checkRelease(t, defaults, always)
	checkRelease(t, everything, append(always, "Ingress/waybill-web"))

	web := everything["Deployment/waybill-web"].Spec.Template.Spec
	s := web.settings(t)
	if s.MaxPayloadBytes != 2097152 || !s.RequireHTTPS || s.BrandName != `Ann's "Shop": hooks, {all}` || s.DrainDelay.Seconds() != 45 ||
		web.Containers[0].Image != "registry.example.com/waybill:20270104" {
		t.Errorf("the values did not reach the pod: %+v", web)
	}
}

func TestUpgradeUnderTheTagLatestReplacesThePodsWithTheNewBuild(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]struct{ pullPolicy, revision string }{
		"image.repository=registry.example.com/waybill":             {"Always", "1"},
		"image.repository=waybill":                                  {"IfNotPresent", "1"}, // loaded into the node
		"image.repository=registry.example.com/waybill,image.tag=2": {"IfNotPresent", ""},
	} {
		pod := render(t, "--set", values)["Deployment/waybill-worker"].Spec.Template
		if pod.Spec.Containers[0].ImagePullPolicy != want.pullPolicy || pod.Metadata.Annotations["waybill/revision"] != want.revision {
			t.Errorf("with %s the pod is %+v", values, pod)
		}
	}
}

func checkRelease(t *testing.T, objects map[string]manifest, want []string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(objects)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("got the objects %q, want %q", got, want)
	}
	if hook := objects["Job/waybill-migrate"].Metadata.Annotations["helm.sh/hook"]; hook != "pre-install,pre-upgrade" {
		t.Errorf("the migration's hook is %q", hook)
	}
	for role, kind := range map[string]string{"web": "Deployment", "worker": "Deployment", "migrate": "Job"} {
		pod := objects[kind+"/waybill-"+role].Spec.Template
		container := pod.Spec.Containers[0]
		limits := container.SecurityContext
		if !slices.Equal(container.Args, []string{role}) || !pod.Spec.SecurityContext.RunAsNonRoot ||
			!limits.ReadOnlyRootFilesystem || limits.AllowPrivilegeEscalation == nil || *limits.AllowPrivilegeEscalation {
			t.Errorf("%s does not run unprivileged: %+v", role, pod.Spec)
		}
		for name, object := range objects {
			if object.Spec.Selector != nil && selects(t, object, pod.Metadata.Labels) != strings.HasSuffix(name, role) {
				t.Errorf("%s selects the wrong pods, by those of %s", name, role)
			}
		}
		if kind == "Job" {
			continue
		}
		needs := 31.0 // for requests in flight, their records and traces
		if role == "web" {
			needs += pod.Spec.settings(t).DrainDelay.Seconds()
		}
		if grace := pod.Spec.TerminationGracePeriodSeconds; float64(grace) < needs {
			t.Errorf("%s gets %d s to stop, and needs %v", role, grace, needs)
		}
		live, ready := container.LivenessProbe.HTTPGet, container.ReadinessProbe.HTTPGet
		hasPort := func(name string) bool { return slices.Contains(container.Ports, struct{ Name string }{name}) }
		if live.Path != "/healthz" || ready.Path != "/readyz" || !hasPort(live.Port) || !hasPort(ready.Port) {
			t.Errorf("%s has the probes %v and %v, and the ports %v", role, live, ready, container.Ports)
		}
	}
}

func selects(t *testing.T, m manifest, labels map[string]string) bool {
	t.Helper()
	var selector struct{ MatchLabels map[string]string }
	err := json.Unmarshal(m.Spec.Selector, &selector)
	if m.Kind == "Service" {
		err = json.Unmarshal(m.Spec.Selector, &selector.MatchLabels)
	}
	testenv.Must(t, err)
	for name, value := range selector.MatchLabels {
		if labels[name] != value {
			return false
		}
	}
	return true
}

func TestChartRefusesValuesThatWouldLeakOrNotWork(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"settings.WAYBILL_SECRET_KEY=abc":                      "WAYBILL_SECRET_KEY can hold a secret",
		"extraEnv[0].name=DATABASE_URL,extraEnv[0].value=a://": "DATABASE_URL can hold a secret",
		"settings.WAYBILL_DRAIN_DELAY=5m":                      "web.drainSeconds",
		"ingress.enabled=true":                                 "ingress.host",
	} {
		if said, err := exec.Command(helm, "template", chart, "--set", value).CombinedOutput(); err == nil || !strings.Contains(string(said), want) {
			t.Errorf("with %s, want %q and got %v: %s", value, want, err, said)
		}
	}
}

func TestManifestCheckRefusesWhatKubernetesDoesNotKnow(t *testing.T) {
	t.Parallel()
	for spec, want := range map[string]string{
		"{replica: 2}": "unknown field", "{Replicas: 2}": "unknown field", "{replicas: two}": "cannot unmarshal", "{replicas: 1, replicas: 2}": "already set",
	} {
		check := exec.Command(checkManifests)
		check.Stdin = strings.NewReader("{apiVersion: apps/v1, kind: Deployment, spec: " + spec + "}")
		if said, err := check.CombinedOutput(); err == nil || !strings.Contains(string(said), want) {
			t.Errorf("with %s, want %q and got %v: %s", spec, want, err, said)
		}
	}
}
