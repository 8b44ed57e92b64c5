package portal

import (
	"html"
	"regexp"
	"strings"

	"github.com/a-h/templ"
)

// jsonToken matches a string, with the colon that makes it a key, or else a number or a literal.
var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(:?)|[-\w][-+.\w]*`)

// coloured is a block of JSON whose keys and literals stand out. A copy of it gives the text as it was.
func coloured(id, text string) templ.Component {
	const mostTokens = 2000
	var out strings.Builder
	out.WriteString(`<pre id="` + html.EscapeString(id) + `" class="json" tabindex="0">`)
	done := 0
	for _, at := range jsonToken.FindAllStringSubmatchIndex(text, mostTokens) {
		class := "literal"
		if at[2] >= 0 && at[2] == at[3] {
			continue
		} else if at[2] >= 0 {
			class = "key"
		}
		out.WriteString(html.EscapeString(text[done:at[0]]) + `<span class="` + class + `">` + html.EscapeString(text[at[0]:at[1]]) + "</span>")
		done = at[1]
	}
	return templ.Raw(out.String() + html.EscapeString(text[done:]) + "</pre>")
}
