package testenv

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// Tinyproxy is a forward proxy that wants a login.
type Tinyproxy struct {
	// URL holds the login.
	URL *url.URL
	*localdb.Service

	t       testing.TB
	pidFile string
}

// NewTinyproxy starts one, with more lines of configuration.
func NewTinyproxy(t testing.TB, settings ...string) *Tinyproxy {
	t.Helper()
	p := &Tinyproxy{t: t, pidFile: filepath.Join(t.TempDir(), "pid")}
	p.Service = startProgram(t, localdb.Program{
		Path: findProgram(t, "tinyproxy"), Flags: []string{"-d", "-c"}, Ready: regexp.MustCompile("Accepting connections"),
		Config: func(port string) string {
			return fmt.Sprintf("Listen 127.0.0.1\nPort %s\nTimeout 600\nMaxClients 200\nLogLevel Info\nPidFile %q\nBasicAuth waybill hunter2\n%s\n",
				port, p.pidFile, strings.Join(settings, "\n"))
		},
	})
	p.URL = &url.URL{Scheme: "http", User: url.UserPassword("waybill", "hunter2"), Host: p.Service.URL}
	return p
}

// Freeze stops the process, whose socket still accepts connections, until thaw is called.
func (p *Tinyproxy) Freeze() (thaw func()) {
	p.t.Helper()
	text := ReadFile(p.t, p.pidFile)
	pid, err := strconv.Atoi(strings.TrimSpace(text))
	Must(p.t, err)
	Must(p.t, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { Must(p.t, syscall.Kill(pid, syscall.SIGCONT)) })
	p.t.Cleanup(thaw)
	return thaw
}
