package portal

import (
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Browsers and clipboards rewrite line endings, and a pasted tab triggers shell
// completion, so these go to printf as escapes. The signature needs the exact bytes.
var printfEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x7f", `\0177`)

// curlCommand reproduces a delivery's request against localhost, for a POSIX shell.
func curlCommand(d Delivery) string {
	path := "/"
	if target, err := netpolicy.Split(d.URL); err == nil {
		path = target.Path + target.Query
	}
	return curlWith(d, []string{"curl --globoff --path-as-is " + quote("http://localhost:3000"+path)}, d.Headers, d.Body.Bytes)
}

// cloudCurlCommand reproduces a request against the service itself, and has curl sign it.
func cloudCurlCommand(d Delivery, r CloudRequest) string {
	return curlWith(d, []string{
		"curl --request " + r.Method + " " + quote(r.URL),
		"--aws-sigv4 " + quote("aws:amz:"+r.Region+":"+d.To.Kind.Code()),
		`--user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"`,
		`${AWS_SESSION_TOKEN:+"-Hx-amz-security-token: $AWS_SESSION_TOKEN"}`,
	}, r.Headers, r.Body)
}

// curlWith ends a command with the headers and the body. A large body comes from the file that the page offers.
func curlWith(d Delivery, lines []string, headers []message.Header, body []byte) string {
	feed, source := "", "@"+d.EventID+".json"
	if !d.Recipe.KeepsPayload() {
		source = "@" + d.ID + ".json"
	}
	if len(body) <= inlineBytes {
		feed, source = "printf '%b' "+quote(printfEscapes.Replace(string(body)))+" |\n", "@-"
	}
	for _, h := range headers {
		lines = append(lines, "--header "+quote(h.Name+": "+h.Value))
	}
	return feed + strings.Join(append(lines, "--data-binary "+source), " \\\n  ")
}

func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
