package diagnosis

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

// Explanation describes one outcome.
type Explanation struct {
	// Label is a few words: "502 Bad Gateway", "Read timeout".
	Label string
	// Headline says what happened when there was no response, or a refusal.
	Headline string
	// Advice says where to look. It is empty for a success.
	Advice string
	// Handler says whether the receiver's code ran. It is set only if there was no response.
	Handler string
	// NeedsFix is true when a retry will fail in the same way until the
	// receiver or the endpoint is changed.
	NeedsFix bool
}

var noResponses = map[attempt.FailureKind]Explanation{
	attempt.DNS: {Label: "DNS failure", Headline: "The host name did not resolve.",
		Advice: "Check its DNS records, and the URL for a typing error."},
	attempt.Connect: {Label: "Connection failed", Headline: "The connection was refused or had no route.",
		Advice: "Check that the service is up and listens on that port."},
	attempt.ConnectTimeout: {Label: "Connect timeout", Headline: "The connection was never answered.",
		Advice: "Look for a firewall or an allow-list that drops our requests."},
	attempt.TLS: {Label: "TLS failure", Headline: "The TLS handshake failed.", NeedsFix: true,
		Advice: "Check the certificate: it must not have expired, must name this host, and must be served with its full chain. " +
			"If your server wants a client certificate, or is under a private CA, give those to the endpoint."},
	attempt.ReadTimeout: {Label: "Read timeout", Headline: "We connected and sent the request, but no response came in time.",
		Advice: "Look for a slow handler: store the event, answer, then do the work."},
	attempt.ConnectionClosed: {Label: "Connection closed", Headline: "The connection closed before a response.",
		Advice: "Look for a crash, a deploy, or a proxy that drops connections."},
	attempt.InvalidResponse: {Label: "Invalid response", Headline: "The response was not HTTP.", NeedsFix: true,
		Advice: "Check the port and the scheme in the URL."},
	attempt.Blocked: {Label: "Address blocked", Headline: "We refused to connect to this address.", NeedsFix: true,
		Advice: "The error below says why. Most often the host resolves to a private address, and must point at a public one."},
	attempt.Interrupted: {Label: "Interrupted", Headline: "Our sender stopped mid-request.",
		Advice: "This was our fault, and there is nothing for you to fix."},
	attempt.Proxy: {Label: "Our proxy failed", Headline: "The request did not get past our own proxy.",
		Advice: "This was our fault, and there is nothing for you to fix."},
	attempt.Auth: {Label: "No access token", Headline: "We could not get an access token, so nothing was sent.", NeedsFix: true,
		Advice: "Check that the token server is up, and the endpoint's token URL, client id, secret and scopes."},
	attempt.Transform: {Label: "Transform failed", Headline: "The endpoint's transform failed on this event, so nothing was sent.", NeedsFix: true,
		Advice: "Correct the expression. Retries and replays then use the new one."},
}

// mayBeCredentials reports whether another secret, header, OAuth2 client or certificate could mend a failure.
func mayBeCredentials(o attempt.Outcome) bool {
	return o.HasStatus(http.StatusBadRequest) || o.HasStatus(http.StatusUnauthorized) || o.HasStatus(http.StatusForbidden) ||
		o.FailedWith(attempt.Auth) || o.FailedWith(attempt.TLS) || o.Refusal != nil && slices.Contains(deniedCodes, *o.Refusal) ||
		cloud.TroubleOf(o.Refusal) == cloud.Denied
}

// mayBeTransform reports whether another transform could mend a failure.
func mayBeTransform(o attempt.Outcome) bool {
	return o.FailedWith(attempt.Transform) || aboutOneEvent(o)
}

// ourFault completes "It was", for an outcome that is Ours.
func ourFault(o attempt.Outcome) string {
	if o.StoppedAtSTS() {
		return "not sent, because we could not ask AWS for the role"
	}
	if o.FailedWith(attempt.Proxy) {
		return "stopped by a failure of our own proxy"
	}
	if o.Unreadable() {
		return "not sent, because we could not decrypt its stored payload"
	}
	return "interrupted on our side"
}

func arrival(o attempt.Outcome) string {
	if o.Unreadable() {
		return "."
	}
	if o.MayHaveArrived() {
		return ", and may not have arrived."
	}
	return ", and did not arrive."
}

// Outcome explains how an attempt ended. Only the status, the refusal and the failure kind matter, but for two failures of our own.
func Outcome(o attempt.Outcome) Explanation {
	if o.Unreadable() {
		return Explanation{
			Label: "Payload unreadable", Headline: "We could not decrypt this event's stored payload, so nothing was sent.",
			Advice: "This is our fault, and there is nothing for you to fix.", Handler: "Your handler did not run.",
		}
	}
	if o.Status == nil {
		e := noResponses[*o.FailureKind]
		if o.StoppedAtSTS() {
			e.Label, e.Headline = "Our side failed", "We could not ask AWS for the endpoint's role, so nothing was sent."
		}
		e.Handler = "Your handler did not run."
		if o.MayHaveArrived() {
			e.Handler = "Your handler may have run: deduplicate on webhook-id."
		}
		return e
	}
	status := int(*o.Status)
	if o.Cause() == attempt.Refused {
		return refused(status, *o.Refusal)
	}
	e := Explanation{Label: strings.TrimSpace(fmt.Sprintf("%d %s", status, *cmp.Or(o.Refusal, new(http.StatusText(status)))))}
	e.Advice, e.NeedsFix = statusAdvice(status)
	return e
}

func statusAdvice(status int) (advice string, needsFix bool) {
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return "Your handler rejected the request. Check that it verifies the signature against the raw body, and accepts this event type.", false
	case http.StatusUnauthorized, http.StatusForbidden:
		return "Your server refused us. Check the signing secret, the endpoint's credentials, and CSRF or firewall rules on this path.", true
	case http.StatusNotFound:
		return "Nothing answers at this path. Check the URL, and that the route is deployed.", true
	case http.StatusMethodNotAllowed:
		return "This path does not accept POST. Allow POST on the route.", true
	case http.StatusGone:
		return "410 tells us to stop: an automatic attempt that gets it disables its endpoint, or ends its callback. If that was a mistake, answer with another status.", true
	case http.StatusRequestEntityTooLarge:
		return "The payload is larger than your server accepts. Raise its limit on request bodies.", true
	case http.StatusTooManyRequests:
		return "Your server asked us to slow down. Raise its rate limit for this path, or give the endpoint a rate limit below it.", false
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return "This usually comes from a proxy or a load balancer. Check that the application behind it is up.", false
	}
	switch status / 100 {
	case 2:
		return "", false
	case 3:
		return "We do not follow redirects. If the URL has moved, set the endpoint's URL to the final address. " +
			"Your handler may have run before it redirected; if so, have it answer 2xx instead.", true
	case 5:
		return "Your handler failed. Look in its logs at this time.", false
	}
	return "Only a 2xx status counts as delivered. Look in your server's logs at this time.", false
}

// Advice says what happened, where that is not plain from a status, and where to look.
func Advice(to cloud.Kind, o attempt.Outcome) string {
	e := OutcomeAt(to, o)
	return strings.TrimSpace(e.Headline + " " + e.Advice)
}
