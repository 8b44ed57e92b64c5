package testenv

import (
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
)

const signOnScript = `import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";
const [client_id, client_secret, redirect] = process.argv.slice(1);
const people = {};
const server = createServer().listen(0, "127.0.0.1", () => {
	const url = "http://localhost:" + server.address().port;
	const serve = new Provider(url, {
		clients: [{ client_id, client_secret, redirect_uris: [redirect] }],
		pkce: { required: () => true },
		claims: { openid: ["sub"], email: ["email"], profile: ["name"], groups: ["groups"] },
		findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
	}).callback();
	server.on("request", async (request, response) => {
		if (request.url !== "/people") return serve(request, response);
		Object.assign(people, await json(request));
		response.end();
	});
	console.log("listening on " + url);
});`

// IdentityProvider is npm's oidc-provider with its own login and consent pages. It
// requires PKCE, takes any password, and is on another site than a server at 127.0.0.1.
type IdentityProvider struct {
	Settings config.OIDC
	t        testing.TB
	process  *exec.Cmd
}

// NewIdentityProvider runs one for the portal at baseURL. Its groups are "admins" and "helpdesk".
func NewIdentityProvider(t testing.TB, baseURL string) *IdentityProvider {
	t.Helper()
	p := &IdentityProvider{t: t, Settings: config.OIDC{ClientID: "waybill", ClientSecret: ClientSecret, AdminGroup: "admins", SupportGroup: "helpdesk"}}
	p.Settings.Issuer, p.process = startProvider(t, signOnScript, p.Settings.ClientID, ClientSecret, baseURL+"/staff/oidc/callback")
	return p
}

// SetClaims takes a JSON object of claims for each subject.
func (p *IdentityProvider) SetClaims(bySubject string) {
	p.t.Helper()
	reply, err := http.Post(p.Settings.Issuer+"/people", "application/json", strings.NewReader(bySubject))
	Must(p.t, err)
	Must(p.t, reply.Body.Close())
}

// Signal sends the process a signal, to freeze, thaw or kill it.
func (p *IdentityProvider) Signal(signal syscall.Signal) {
	p.t.Helper()
	Must(p.t, p.process.Process.Signal(signal))
}
