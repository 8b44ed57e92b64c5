package testenv

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	log_format webhook '$http_webhook_id $server_protocol $status $connection $ssl_client_s_dn';
	access_log "%s" webhook;
	%s
	server {
		listen 127.0.0.1:%s ssl http2;
		ssl_certificate certificate.pem;
		ssl_certificate_key key.pem;
		ssl_protocols TLSv1.2 TLSv1.3;
		%s
	}
}
`

// Nginx is nginx with its default limits, serving TLS with HTTP/2 on.
type Nginx struct {
	URL string
	t   testing.TB
	log string
}

// NewNginx starts nginx with more directives for its server block. files must hold certificate.pem and key.pem.
func NewNginx(t testing.TB, files map[string]string, directives string) *Nginx {
	t.Helper()
	return NewNginxProxy(t, files, "", directives)
}

// NewNginxProxy is NewNginx with an upstream block, which the directives may pass requests to.
func NewNginxProxy(t testing.TB, files map[string]string, upstream, directives string) *Nginx {
	t.Helper()
	n := &Nginx{t: t, log: filepath.Join(t.TempDir(), "access.log")}
	n.URL = "https://" + startProgram(t, localdb.Program{
		Path: findProgram(t, "nginx", "/usr/sbin/nginx"), Flags: []string{"-e", "stderr", "-p", ".", "-c"}, Files: files,
		Config: func(port string) string { return fmt.Sprintf(nginxConfig, n.log, upstream, port, directives) },
		Ready:  regexp.MustCompile(`getrlimit`),
	}).URL
	return n
}

// Log has the fields of each request: its webhook-id, protocol, status, connection and client's name.
func (n *Nginx) Log() (requests [][]string) {
	n.t.Helper()
	text := ReadFile(n.t, n.log)
	for line := range strings.Lines(text) {
		requests = append(requests, strings.Fields(line))
	}
	return requests
}
