package svix

import (
	"net/http"
	"regexp"
)

// unservedPaths match the operations that Svix's clients have and Waybill lacks.
var unservedPaths = []struct {
	path *regexp.Regexp
	why  string
}{
	{under(`app/[^/]+/endpoint/[^/]+/transformation`), "Waybill runs no JavaScript; give the endpoint a CEL transform in the portal or through /api/v1"},
	{under(`app/[^/]+/endpoint/[^/]+/(replay-missing|bulk-replay)`), "use recover, or a recovery with include_delivered through /api/v1"},
	{under(`app/[^/]+/msg/(bulk-expunge|expunge-all-contents)`), "expunge one message at a time, or use /api/v1/bulk-actions"},
	{under(`app/[^/]+/poller`), "poll the account's feed through /api/v1"},
	{under(`background-task`), "read a recovery's progress from the account's recoveries in /api/v1"},
	{under(`operational-webhook`), "add endpoints to the application _operator, which gets Waybill's own alerts"},
	{under(`stats|app/[^/]+/endpoint/[^/]+/attempt-stats`), "use an endpoint's stats, or /api/v1/usage"},
	{under(`auth/(logout|app/[^/]+/expire-all)`), "an access link works once, and an owner ends its session in the portal's settings"},
	{under(`app/[^/]+/(autoconfig|destination|integration|msg/precheck)|event-type/(import|schema)|auth/(stream[^/]*|dashboard-access)|connector|environment|stream`), "Waybill has nothing like it"},
	{regexp.MustCompile("^" + Prefix + "/ingest/"), "Waybill sends webhooks, and receives none"},
}

func under(paths string) *regexp.Regexp {
	return regexp.MustCompile("^" + root + "/(" + paths + ")(/|$)")
}

// Unserved says what to do instead, if a request that matched no route is one of Svix's operations.
func Unserved(r *http.Request) string {
	for _, unserved := range unservedPaths {
		if unserved.path.MatchString(r.URL.EscapedPath()) {
			return unserved.why
		}
	}
	return ""
}
