// Package testenv gives tests a real Postgres and a real Redis that are thrown
// away afterwards. Only tests import it. It never skips: a test that lacks a
// program fails, and says how to install it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	installHint = "run `make test`, which installs it"
	waitTimeout = 90 * time.Second
)

// Main runs a package's tests, and then stops the Postgres that they shared.
// A package whose tests need a database calls it from TestMain.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main for a TestMain that has more to clean up. It returns the exit code.
func Run(m *testing.M) int {
	shared.managed = true
	code := m.Run()
	if err := shared.stop(); err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		code = max(code, 1)
	}
	return code
}

var findRoot = sync.OnceValues(exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output)

// Root returns the checkout's top folder.
func Root(t testing.TB) string {
	t.Helper()
	printed, err := findRoot()
	Must(t, err)
	return strings.TrimSpace(string(printed))
}

// Eventually waits until cond holds, and fails the test if that takes over 90
// seconds. what completes the sentence "gave up waiting for".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	// Backing off keeps the polling from taking CPU from the code under test.
	for gap := time.Millisecond; !cond(); gap = min(2*gap, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting for %s", waitTimeout, what)
		}
		time.Sleep(gap)
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	return string(text)
}

// WantIn fails the test unless the text holds every part. what names the text, such as "the log".
func WantIn(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s reads %.2000q, want %q in it", what, text, part)
		}
	}
}
