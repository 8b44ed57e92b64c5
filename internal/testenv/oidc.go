package testenv

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The clients of an OAuth2Server. The first sends its secret in a header, and the second in the form.
const (
	BasicClient  = "basic-client"
	PostClient   = "post-client"
	ClientSecret = "hunter2 with + and % and :"
	TokenScope   = "webhooks:write"
)

const oidcScript = `import { createServer } from "node:http";
import Provider from "oidc-provider";
const [basic, post, client_secret, scope] = process.argv.slice(1);
const client = (client_id, token_endpoint_auth_method) =>
	({ client_id, client_secret, token_endpoint_auth_method, scope, grant_types: ["client_credentials"], redirect_uris: [], response_types: [] });
const server = createServer().listen(0, "127.0.0.1", () => {
	const url = "http://127.0.0.1:" + server.address().port;
	const on = { enabled: true }, open = { enabled: true, allowedPolicy: () => true };
	server.on("request", new Provider(url, {
		clients: [client(basic, "client_secret_basic"), client(post, "client_secret_post")], scopes: ["openid", scope],
		features: { clientCredentials: on, introspection: open, revocation: open, devInteractions: { enabled: false } },
		ttl: { ClientCredentials: 600 },
	}).callback());
	console.log("listening on " + url);
});`

// OAuth2Server is npm's oidc-provider, with the client-credentials grant.
type OAuth2Server struct {
	TokenURL string
	t        testing.TB
	process  *exec.Cmd
}

// NewOAuth2Server runs one until the test ends.
func NewOAuth2Server(t testing.TB) *OAuth2Server {
	t.Helper()
	base, cmd := startProvider(t, oidcScript, BasicClient, PostClient, ClientSecret, TokenScope)
	return &OAuth2Server{base + "/token", t, cmd}
}

// startProvider runs a script that imports oidc-provider, and returns the URL that it prints.
func startProvider(t testing.TB, script string, args ...string) (url string, cmd *exec.Cmd) {
	t.Helper()
	cmd = exec.CommandContext(t.Context(), findProgram(t, "node"), append([]string{"--input-type=module", "-e", script}, args...)...)
	cmd.Dir, cmd.Stderr = filepath.Join(Root(t), "bin"), t.Output()
	stdout, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if base, ok := strings.CutPrefix(lines.Text(), "listening on "); ok {
			return base, cmd
		}
	}
	t.Fatal("oidc-provider did not start; " + installHint)
	return "", nil
}

// Accepts asks the server whether a token is good, and has TokenScope.
func (s *OAuth2Server) Accepts(token string) bool {
	var about struct {
		Active bool
		Scope  string
	}
	reply, err := s.ask("/introspection", PostClient, token)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return json.NewDecoder(reply.Body).Decode(&about) == nil && about.Active && about.Scope == TokenScope
}

// Revoke ends one of a client's tokens.
func (s *OAuth2Server) Revoke(client, token string) {
	s.t.Helper()
	reply, err := s.ask("/revocation", client, token)
	Must(s.t, err)
	Must(s.t, reply.Body.Close())
}

func (s *OAuth2Server) ask(path, client, token string) (*http.Response, error) {
	return http.PostForm(s.TokenURL+path, url.Values{"token": {token}, "client_id": {client}, "client_secret": {ClientSecret}})
}

// Signal sends the process a signal, to freeze, thaw or kill it.
func (s *OAuth2Server) Signal(signal syscall.Signal) {
	s.t.Helper()
	Must(s.t, s.process.Process.Signal(signal))
}
