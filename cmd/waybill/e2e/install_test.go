package e2e_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/demo"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// The steps share one clone, so that it is compiled once.
func TestANewcomerCanInstallAndRunFromAClone(t *testing.T) {
	t.Parallel()
	clone := cloneWorkingTree(t)
	t.Run("the quick start", func(t *testing.T) { followQuickStart(t, clone) })
	t.Run("the README", func(t *testing.T) { runReadmeDemo(t, clone) })
	t.Run("the Procfile", func(t *testing.T) { runProcfile(t, clone) })
}

func followQuickStart(t *testing.T, clone string) {
	steps := shellBlocks(t, "docs/quickstart.md")
	if len(steps) != 6 {
		t.Fatalf("the quick start has %d steps, and this test follows 6", len(steps))
	}
	home := t.TempDir()
	// Test servers listen on 127.0.0.1 alone; another program may have the same port on ::1.
	run(t, home, "echo ipv4 > .curlrc")
	settings := append(goSettings(t), "HOME="+home, "GOPATH="+filepath.Join(home, "go"))
	install, path, _ := strings.Cut(steps[0], "\n")
	run(t, clone, install, settings...)

	sh, keyboard := openShell(t, home, settings)
	fmt.Fprint(keyboard, path, steps[1])
	portal := sh.url()
	fmt.Fprint(keyboard, strings.Replace(steps[2], "--port 3000", "--port 0", 1))
	receiver := sh.await(&sh.stderr, `Listening for webhooks at (\S+),`)[0]
	fmt.Fprint(keyboard, strings.NewReplacer("http://localhost:8080", portal, "http://127.0.0.1:3000", receiver).Replace(steps[3]+steps[4]))
	sh.await(&sh.stdout, `signature verified.*\n  \| \{"invoice": 1\}`)

	customer := site.NewClient(t, portal)
	link := customer.PathIn(sh.await(&sh.stdout, `"url":"(http://localhost:[^"]+)"`)[0])
	list := customer.Get(link).Form("main form").Submit().Follow().Want(200)
	delivery := list.Find(`a[href*="/deliveries/dlv_"]`).AttrOr("href", "")
	testenv.Eventually(t, "the timeline to show the 200", func() bool {
		return customer.Get(delivery).Want(200).Find(`[data-attempt][data-status="200"]`).Length() == 1
	})

	children := descendants(t, sh)
	fmt.Fprint(keyboard, steps[5], "wait %1; wait %2; exit\n")
	if code := sh.wait(); code != 0 || len(running(t, children)) > 0 {
		t.Errorf("the last step ended with %d, and left running: %v", code, running(t, children))
	}
}

// runReadmeDemo runs the first of the README's two commands. The second runs this test.
func runReadmeDemo(t *testing.T, clone string) {
	command, _, _ := strings.Cut(shellBlocks(t, "README.md")[0], "\n")
	run(t, clone, "go run ./cmd/waybill version") // so that the wait below is not for the compiler
	sh, keyboard := openShell(t, clone, append(goSettings(t), "HOME="+t.TempDir()))
	fmt.Fprintln(keyboard, command)
	site.NewClient(t, sh.url()).WithKey(demo.APIKey).Get(shop).Want(200)
}

func runProcfile(t *testing.T, clone string) {
	goreman, err := filepath.Abs("../../../bin/goreman")
	if _, missing := os.Stat(goreman); err != nil || missing != nil {
		t.Fatal("bin/goreman is missing; run `make test`, which builds it")
	}
	// The host gets the binary and the Procfile, and nothing else of the clone.
	host := t.TempDir()
	run(t, clone, `make build && cp -R bin Procfile "$HOST"`, "HOST="+host)
	settings := external(testenv.EmptyDatabaseURL(t), testenv.RedisURL(t))
	runner := func(roles ...string) *process {
		cmd := exec.Command(goreman, append([]string{"-rpc-server=false", "-set-ports=false", "-exit-on-error", "start"}, roles...)...)
		cmd.Dir = host
		return launch(t, settings, cmd)
	}
	if code := runner("release").wait(); code != 0 {
		t.Fatalf("the release exited with %d", code)
	}
	all, hook := runner("web", "worker"), rig.NewReceiver(t)
	portal := all.urlIn(&all.stdout)
	operator := site.NewClient(t, portal).WithKey(rig.APIKey)
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	added := site.JSON[endpointJSON](operator.Do("POST", acme+"/endpoints", `{"url": "`+hook.URL+`"}`).Want(201))
	operator.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": 1}`).Want(202)
	site.WantSigned(t, hook.Wait(1)[0], added.Secret, "1")
	site.NewClient(t, portal).Get("/login").Want(200)
}

// cloneWorkingTree commits the project's files, saved or not, to a new
// repository, and clones that by its URL.
func cloneWorkingTree(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	run(t, "../../..", `
		git init --quiet --bare "$FOLDER/origin"
		git --git-dir "$FOLDER/origin" --work-tree . add --all
		git --git-dir "$FOLDER/origin" --work-tree . -c user.name=Test -c user.email=test@example.com commit --quiet --message Test
		git clone --quiet "file://$FOLDER/origin" "$FOLDER/waybill"`, "FOLDER="+folder, "GIT_CONFIG_GLOBAL="+os.DevNull)
	return filepath.Join(folder, "waybill")
}

// goSettings lets Go find its caches from another home.
func goSettings(t *testing.T) (settings []string) {
	t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "GOPROXY", "GOTOOLCHAIN"} {
		settings = append(settings, name+"="+strings.TrimSpace(run(t, ".", "go env "+name)))
	}
	return append(settings, "GOBIN=")
}

func run(t *testing.T, folder, script string, settings ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = folder, slices.Concat(os.Environ(), settings)
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, said)
	}
	return string(said)
}

// openShell starts a bash that stops at the first failure. When the test ends,
// it and what it started get SIGTERM.
func openShell(t *testing.T, folder string, settings []string) (sh *process, keyboard io.Writer) {
	t.Helper()
	cmd := exec.Command("bash", "-e")
	cmd.Dir, cmd.SysProcAttr = folder, &syscall.SysProcAttr{Setpgid: true}
	keyboard, err := cmd.StdinPipe()
	testenv.Must(t, err)
	sh = launch(t, settings, cmd)
	t.Cleanup(func() {
		if !sh.exited() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // fails only if all are gone
			sh.wait()
		}
	})
	return sh, keyboard
}

func shellBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(testenv.ReadFile(t, filepath.Join("../../..", page)), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}
