// These tests build the waybill binary, and run it as its users do.
package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// binary is the waybill that these tests run.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "waybill-binary-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binary = filepath.Join(folder, "waybill")
	code := 1
	if output, err := build().CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building waybill: %v\n%s", err, output)
	} else {
		code = testenv.Run(m)
	}
	_ = os.RemoveAll(folder)
	os.Exit(code)
}

// build gives the binary the race detector if the tests have it.
func build() *exec.Cmd {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-buildvcs=false", "-o", binary, "..")
}

// external gives the settings of an installation on a Postgres and a Redis that it does not run.
func external(databaseURL, redisURL string) []string {
	return []string{
		"DATABASE_URL=" + databaseURL, "REDIS_URL=" + redisURL, "WAYBILL_SECRET_KEY=" + rig.SecretKey,
		"WAYBILL_API_KEY=" + rig.APIKey, "WAYBILL_ALLOW_NETWORKS=127.0.0.0/8", "WAYBILL_BASE_URL=http://localhost",
	}
}

// process is a running waybill.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr testenv.Transcript
	done           chan struct{}
}

// start runs waybill in an empty folder, on a free loopback port. Of the
// test's own environment it gets PATH alone. A later setting wins.
func start(t testing.TB, settings []string, args ...string) *process {
	t.Helper()
	return startBinary(t, binary, settings, args...)
}

// startBinary is start for another build of waybill.
func startBinary(t testing.TB, path string, settings []string, args ...string) *process {
	t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Dir = t.TempDir()
	return launch(t, settings, cmd)
}

// launch is start for any command.
func launch(t testing.TB, settings []string, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "PORT=0", "WAYBILL_HOST=127.0.0.1", "GORACE=atexit_sleep_ms=0"}, settings...)
	testenv.Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // process.wait reads the exit code
		close(p.done)
	}()
	t.Cleanup(func() {
		defer p.kill()
		if !p.exited() {
			p.stop()
		}
		if t.Failed() || strings.Contains(p.stderr.String(), "DATA RACE") {
			t.Errorf("%s printed:\n%s%s", cmd, &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit code.
func (p *process) wait() int {
	p.t.Helper()
	testenv.Eventually(p.t, p.cmd.String()+" to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// stop sends SIGTERM, and wants a clean exit.
func (p *process) stop() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // if it is gone, the exit code says why
	if code := p.wait(); code != 0 {
		p.t.Errorf("%s exited with %d after SIGTERM", p.cmd, code)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it is gone
	<-p.done
}

// await waits for a pattern on one of the outputs, and returns its groups.
func (p *process) await(on *testenv.Transcript, pattern string) (groups []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	testenv.Eventually(p.t, "waybill to print "+pattern, func() bool {
		exited := p.exited()
		if groups = re.FindStringSubmatch(on.String()); groups == nil && exited {
			p.t.Fatalf("waybill exited without printing %s", pattern)
		}
		return groups != nil
	})
	return groups[1:]
}

// url waits until the process serves HTTP, and returns its base URL.
func (p *process) url() string {
	p.t.Helper()
	return p.urlIn(&p.stderr)
}

// urlIn is url for a process that logs to another output.
func (p *process) urlIn(log *testenv.Transcript) string {
	p.t.Helper()
	return "http://" + p.await(log, `serving the portal.*address\W+(127\.0\.0\.1:\d+)\D`)[0]
}
