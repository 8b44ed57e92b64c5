package testenv

import (
	"os"
	"os/exec"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// findProgram returns the first of the names or paths that is installed.
func findProgram(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal(names[0] + " is not installed; " + installHint)
	return ""
}

// Dir opens a folder for services, until the test ends.
func Dir(t testing.TB, folder string) *localdb.Dir {
	t.Helper()
	dir, err := localdb.OpenDir(folder)
	Must(t, err)
	t.Cleanup(func() { dir.Close() })
	return dir
}

// startProgram runs a server in a folder of its own until the test ends.
func startProgram(t testing.TB, program localdb.Program) *localdb.Service {
	t.Helper()
	// Not t.TempDir, whose parent an unprivileged user cannot enter.
	folder, err := os.MkdirTemp("", "waybill-test-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	dir := Dir(t, folder)
	service, err := dir.StartProgram(t.Context(), program)
	Must(t, err)
	stopAtEnd(t, service)
	return service
}

func stopAtEnd(t testing.TB, service *localdb.Service) {
	t.Cleanup(func() {
		if err := service.Stop(); err != nil {
			t.Log(err)
		}
	})
}
