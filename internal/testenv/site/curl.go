package site

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Paste runs a curl command in sh, in a folder, and returns what it printed. The
// command names localhost at the given port, and only that port is changed: to
// the one of serverURL.
func Paste(t testing.TB, folder, command, port, serverURL string) string {
	t.Helper()
	server := testenv.URL(t, serverURL)
	written := "http://localhost:" + port + "/"
	if strings.Count(command, written) != 1 {
		t.Fatalf("the command does not name %s once:\n%s", written, command)
	}
	// Test servers listen on 127.0.0.1 alone; another program may have the same port on ::1.
	home := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(home, ".curlrc"), []byte("ipv4\nmax-time = 30\n"), 0o600))
	var complaints strings.Builder
	sh := exec.CommandContext(t.Context(), "sh")
	sh.Dir, sh.Env, sh.Stderr = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, &complaints
	sh.Stdin = strings.NewReader(strings.Replace(command, written, "http://localhost:"+server.Port()+"/", 1))
	output, err := sh.Output()
	if err != nil {
		t.Fatalf("%.2000s\n%v: %s", command, err, &complaints)
	}
	return string(output)
}
