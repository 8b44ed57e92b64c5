package portal

import (
	"strings"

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
	feed, body := "", "@"+d.EventID+".json"
	if !d.Recipe.KeepsPayload() {
		body = "@" + d.ID + ".json"
	}
	if len(d.Body.Bytes) <= inlineBytes {
		feed, body = "printf '%b' "+quote(printfEscapes.Replace(string(d.Body.Bytes)))+" |\n", "@-"
	}
	lines := []string{feed + "curl --globoff --path-as-is " + quote("http://localhost:3000"+path)}
	for _, h := range d.Headers {
		lines = append(lines, "--header "+quote(h.Name+": "+h.Value))
	}
	return strings.Join(append(lines, "--data-binary "+body), " \\\n  ")
}

func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
