// Package release builds earlier releases from the git history, and compares
// what they answered with what today's code answers.
package release

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

// First had no holds, erasure, transforms, second factors or outbox.
const First Release = "0b10b56ddb570727d39d37b1df1806ba82b04b4d"

// All lists the releases that today's code must upgrade from, oldest first.
var All = []Release{
	First,
	"294953abdd6025cde2ce482734829f837027edee",
}

// Release is the full hash of a released commit.
type Release string

// String is the short hash.
func (r Release) String() string { return string(r[:7]) }

// Binary returns the path of the release's waybill. The first call builds it
// into bin/releases, where later test runs find it.
func (r Release) Binary(t testing.TB) string {
	t.Helper()
	folder := filepath.Join(testenv.Root(t), "bin", "releases", r.String())
	binary := filepath.Join(folder, "waybill")
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") { // a benchmark must not find this slow build
		binary += "-race"
	}
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	testenv.Must(t, os.MkdirAll(folder, 0o755))
	// The rename keeps another test run from finding a half-written binary.
	staging, err := os.MkdirTemp(folder, "building-")
	testenv.Must(t, err)
	defer os.RemoveAll(staging)
	built := filepath.Join(staging, "waybill")
	run(t, r.extract(t, "."), "go", "build", "-buildvcs=false", "-o", built, "./cmd/waybill")
	testenv.Must(t, os.Rename(built, binary))
	return binary
}

// Migrations returns the release's migrations folder.
func (r Release) Migrations(t testing.TB) fs.FS {
	t.Helper()
	return os.DirFS(filepath.Join(r.extract(t, "migrations"), "migrations"))
}

// extract copies a path of the release's tree into a temporary folder.
func (r Release) extract(t testing.TB, path string) (folder string) {
	t.Helper()
	root, folder := testenv.Root(t), t.TempDir()
	if said, err := exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", string(r)+"^{commit}").CombinedOutput(); err != nil {
		t.Fatalf("release %s is not in this checkout's git history, and the upgrade tests build it from there; "+
			"use a full clone, or run `git fetch --unshallow` in a shallow one (%v: %s)", r, err, bytes.TrimSpace(said))
	}
	archive := filepath.Join(t.TempDir(), "release.tar")
	run(t, root, "git", "archive", "--output", archive, string(r), path)
	run(t, folder, "tar", "-xf", archive)
	return folder
}

func run(t testing.TB, folder, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, said)
	}
}
