package e2e_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

var imageFile = flag.String("image", "", "the output of `make image`; without it, an image is built around the tests' own binary")

const imageRoots = "etc/ssl/certs/ca-certificates.crt"

// image is a container image, unpacked.
type image struct {
	root   string
	Config struct {
		User                 string
		Entrypoint, Cmd, Env []string
		ExposedPorts         map[string]struct{}
	}
}

func TestImageDeliversOverTLSAsItsUnprivilegedUser(t *testing.T) {
	t.Parallel()
	c, image := newQuickCluster(t, testenv.EmptyDatabaseURL(t)), runnableImage(t)
	image.wantAsInDockerfile(t)
	trusted := receiver.NewAuthority(t)
	bundle := filepath.Join(image.root, imageRoots)
	public, err := os.ReadFile(bundle)
	testenv.Must(c.t, err)
	testenv.Must(c.t, os.WriteFile(bundle, slices.Concat(public, []byte("\n"), trusted.PEM), 0))

	c.webs = []*process{launch(t, slices.Concat(c.settings, image.Config.Env), image.command(t))}
	accept := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	c.account("acme", "fixed",
		receiver.NewHTTPS(t, trusted.Issue(t, "127.0.0.1"), accept).URL,
		receiver.NewHTTPS(t, receiver.NewAuthority(t).Issue(t, "127.0.0.1"), accept).URL)
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	testenv.Eventually(t, "both attempts", func() bool { return c.count("attempts") == 2 })
	if c.count("attempts WHERE status = 200") != 1 || c.count("attempts WHERE failure_kind = 'tls'") != 1 {
		t.Error("want a success for the authority in the image's bundle, and a TLS failure for the other")
	}

	status := testenv.ReadFile(c.t, fmt.Sprintf("/proc/%d/status", c.webs[0].cmd.Process.Pid))
	if strings.Contains(status, "\nUid:\t0\t") || !strings.Contains(status, "\nCapEff:\t0000000000000000\n") {
		t.Errorf("the process is privileged:\n%s", status)
	}

	c.api().Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner", "password": "`+rig.Password+`"}`).Want(201)
	ann := site.NewClient(t, c.webs[0].url())
	ann.Post("/login", url.Values{"email": {"ann@example.com"}, "password": {rig.Password}}).Want(303)
	ann.Get("/a/acme/deliveries?tz=Pacific/Auckland").Want(200)
	ann.Get("/a/acme/deliveries?tz=Pacific/Atlantis").Want(422)
}

func TestImageTrustsThePublicAuthoritiesAloneUnlessItIsGivenABundle(t *testing.T) {
	t.Parallel()
	rootsOf := func(flags ...string) string {
		return testenv.ReadFile(t, filepath.Join(unpackImage(t, buildImage(t, os.DevNull, flags...)).root, imageRoots))
	}
	roots, public := []byte(rootsOf()), mozillaRoots(t)
	var names []string
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		testenv.Must(t, err)
		names = append(names, root.Subject.CommonName)
		if !strings.Contains(public, fmt.Sprintf("%x", sha256.Sum256(block.Bytes))) {
			t.Errorf("%s is not a public authority", root.Subject)
		}
	}
	if !slices.Contains(names, "ISRG Root X1") || len(names) < 50 {
		t.Errorf("the image trusts only %q", names)
	}

	own, ownFile := receiver.NewAuthority(t).PEM, filepath.Join(t.TempDir(), "own.pem")
	testenv.Must(t, os.WriteFile(ownFile, own, 0o600))
	if got := rootsOf("-ca-bundle", ownFile); got != string(own) {
		t.Errorf("with CA_BUNDLE the image trusts %s", got)
	}
}

// mozillaRoots is the library's own list, which has each root's SHA-256.
func mozillaRoots(t *testing.T) string {
	folder := run(t, "../../../internal/tools/deploy", "go mod download golang.org/x/crypto/x509roots/fallback && go list -m -f '{{.Dir}}' golang.org/x/crypto/x509roots/fallback")
	return testenv.ReadFile(t, filepath.Join(strings.TrimSpace(folder), "bundle", "bundle.go"))
}

func buildImage(t *testing.T, program string, flags ...string) (archive string) {
	t.Helper()
	archive = filepath.Join(t.TempDir(), "image.tar")
	mustOutput(t, exec.Command("../../../bin/buildimage", append(flags, "-binary", program, "-out", archive)...))
	return archive
}

// runnableImage is that of `make image`, or else one around the tests' own binary.
func runnableImage(t *testing.T) image {
	t.Helper()
	if *imageFile != "" {
		return unpackImage(t, *imageFile)
	}
	unpacked := unpackImage(t, buildImage(t, binary))
	// Unlike the binary of `make image`, this one is not static. Building that would take minutes.
	libraries, _ := exec.Command("ldd", binary).Output() // fails if it needs none
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		mustOutput(t, exec.Command("install", "-D", library, filepath.Join(unpacked.root, library)))
	}
	return unpacked
}

// unpackImage reads the archive as an engine would, with none of the code that wrote it.
func unpackImage(t *testing.T, archive string) image {
	t.Helper()
	parts, unpacked := t.TempDir(), image{root: t.TempDir()}
	mustOutput(t, exec.Command("tar", "-xf", archive, "-C", parts))
	var manifests []struct {
		Config string
		Layers []string
	}
	readJSON(t, filepath.Join(parts, "manifest.json"), &manifests)
	readJSON(t, filepath.Join(parts, manifests[0].Config), &unpacked)
	for _, layer := range manifests[0].Layers {
		mustOutput(t, exec.Command("tar", "-xzf", filepath.Join(parts, layer), "-C", unpacked.root))
	}
	testenv.Must(t, os.Chmod(unpacked.root, 0o755))
	return unpacked
}

func readJSON[T any](t *testing.T, path string, into *T) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFile(t, path)), into))
}

func (i image) program() string {
	return filepath.Join(strings.TrimPrefix(i.Config.Env[0], "PATH="), i.Config.Entrypoint[0])
}

// command runs the image's own command, as its own user, with the image as the root folder.
func (i image) command(t *testing.T) *exec.Cmd {
	t.Helper()
	var uid, gid int
	if _, err := fmt.Sscanf(i.Config.User, "%d:%d", &uid, &gid); err != nil {
		t.Fatalf("Kubernetes's runAsNonRoot needs a user in numbers, and this is %q", i.Config.User)
	}
	confined := &syscall.SysProcAttr{Chroot: i.root, Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	if os.Geteuid() != 0 { // only root may chroot, except in a user namespace
		confined.Cloneflags, confined.Credential.NoSetGroups = syscall.CLONE_NEWUSER, true
		confined.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}}
		confined.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}}
	}
	return &exec.Cmd{Path: i.program(), Args: slices.Concat(i.Config.Entrypoint, i.Config.Cmd), Dir: "/", SysProcAttr: confined}
}

func (i image) wantAsInDockerfile(t *testing.T) {
	t.Helper()
	dockerfile := testenv.ReadFile(t, "../../../Dockerfile")
	lines := []string{
		"COPY --from=build /waybill " + i.program(), "USER " + i.Config.User,
		fmt.Sprintf("ENTRYPOINT %q", i.Config.Entrypoint), fmt.Sprintf("CMD %q", i.Config.Cmd),
	}
	for port := range i.Config.ExposedPorts {
		lines = append(lines, "EXPOSE "+strings.TrimSuffix(port, "/tcp"))
	}
	for _, line := range lines {
		if !strings.Contains(dockerfile, "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks the image's %s", line)
		}
	}
}
