package portal

import (
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/views/ui"
)

// A snippet shows snippetLead bytes before its match, and snippetLength characters after it.
const snippetLead, snippetLength = 24, 200

// These stand for a payload that cannot be shown.
const (
	erasedLine     = "The payload was erased."
	unreadableLine = "We could not decrypt the stored payload."
	withheldLine   = "The payload may hold sensitive values."
)

// previewBytes is how much of a payload a row of a list looks at.
const previewBytes = 800

func startOf(e history.Event) string {
	switch {
	case e.Erased():
		return erasedLine
	case e.Unreadable:
		return unreadableLine
	case e.Withheld:
		return withheldLine
	}
	return payloadLine(e.Payload)
}

// payloadLine is the start of a payload, on one line.
func payloadLine(payload []byte) string {
	return ui.Shorten(oneLine(history.Readable(string(payload[:min(len(payload), previewBytes)]))), snippetLength)
}

var spaces = regexp.MustCompile(`\s\s+`)

func oneLine(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\x00", "")
	if !strings.Contains(text, "  ") && !strings.Contains(text, "\n") {
		return text
	}
	return spaces.ReplaceAllString(text, " ")
}

// snippet is a line of an event, around the place that a search matched.
type snippet struct{ before, match, after string }

// anyOf matches each of a search's terms as it was typed. It is nil if there are none.
func anyOf(terms []string) *regexp.Regexp {
	if len(terms) == 0 {
		return nil
	}
	quoted := each.Map(terms, regexp.QuoteMeta)
	return regexp.MustCompile("(?i)" + strings.Join(quoted, "|"))
}

// snippetOf looks in the payload, and then in the idempotency key, the webhook id and the subject. With no match, it is the payload's start.
func snippetOf(e history.Event, searched *regexp.Regexp) snippet {
	start := snippet{after: startOf(e)}
	if searched == nil {
		return start
	}
	if s, found := around(history.Readable(string(e.Payload)), searched); found {
		return s
	}
	for _, key := range []struct {
		label string
		value *string
	}{{"Idempotency key ", e.IdempotencyKey}, {"webhook-id ", e.WebhookID}, {"eventId ", e.SvixEventID}, {"Subject ", e.Subject}, {"Ordering key ", e.OrderingKey}} {
		if key.value == nil {
			continue
		}
		if s, found := around(*key.value, searched); found {
			return snippet{key.label + s.before, s.match, s.after + " · " + start.after}
		}
	}
	return start
}

func around(text string, searched *regexp.Regexp) (s snippet, found bool) {
	at := searched.FindStringIndex(text)
	if at == nil {
		return s, false
	}
	before := text[:at[0]]
	if len(before) > snippetLead {
		before = "…" + before[len(before)-snippetLead:]
	}
	return snippet{oneLine(before), text[at[0]:at[1]], oneLine(ui.Shorten(text[at[1]:], snippetLength))}, true
}
