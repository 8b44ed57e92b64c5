package history

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// One request of a search reads up to searchBytes, with each event counted as its
// payload plus searchRowBytes: about 50,000 events of 1 KiB.
const (
	searchBytes      = 64 << 20
	searchRowBytes   = 256
	searchBatchRows  = 1000
	searchBatchBytes = 1 << 20
	maxSearchBytes   = 500
)

// MaxPastedBytes limits a text from which only ids and names are taken.
const MaxPastedBytes = 4096

// Search is what to look for in events. The zero value matches all.
type Search struct {
	// Terms are the parts of the text that an event must all contain, as they were typed.
	Terms []string
	// Any is true if the terms are the ids from a line of a log. One of them is then enough.
	Any bool

	// whole is the text untouched, which is always a match too.
	whole term
	terms []term
}

// term is one text to look for, in the spelling of each place where it may be.
type term struct {
	// readings are normalized, both as typed and with JSON's escapes undone. A backslash
	// may begin an escape that was pasted from a payload, or stand for itself, as in CORP\tom.
	readings []string
	inType   string
	// inID is empty if the text is so short that it would be in ids by chance.
	inID string
}

// NewSearch cleans what was typed.
func NewSearch(typed string) (s Search, err error) {
	text, err := input.Text("q", typed, maxSearchBytes)
	if err != nil || text == "" {
		return s, err
	}
	if ids := enclosedIDs(text); len(ids) > 0 && isLogLine(text) {
		return anyOf(ids), nil
	}
	s.Terms, s.whole = termsOf(text), newTerm(text)
	for _, t := range s.Terms {
		if t != text {
			s.terms = append(s.terms, newTerm(t))
		}
	}
	return s, nil
}

func anyOf(ids []string) Search {
	return Search{Terms: ids, Any: true, terms: each.Map(ids, newTerm)}
}

// searchIn is NewSearch for an account. Most of a log's line is in no event, so if the
// line names some of the account's events, the search is for those names.
func searchIn(ctx context.Context, db *store.DB, scope auth.Scope, typed string) (Search, error) {
	line, err := input.Text("q", typed, MaxPastedBytes)
	if err != nil || !isLogLine(line) {
		return NewSearch(typed)
	}
	asked := store.FindEventNamesParams{AccountID: scope.Account(), Names: namesInLine(line)}
	names, err := store.ReadRows(ctx, db, "the events that a line names", (*store.Queries).FindEventNames, asked)
	if err != nil {
		return Search{}, err
	}
	var keys, subjects []string
	for _, row := range names {
		if row.IsKey {
			keys = append(keys, row.Name)
		} else {
			subjects = append(subjects, row.Name)
		}
	}
	switch {
	case keys != nil:
		return anyOf(keys), nil
	case subjects != nil: // a person has many events, so the line's other ids still count
		return anyOf(distinct(append(subjects, enclosedIDs(line)...))), nil
	}
	return NewSearch(typed)
}

func newTerm(text string) term {
	t := term{inType: strings.ReplaceAll(normal(text), " ", ".")}
	for _, reading := range []string{normal(text), normal(Readable(text))} {
		if reading != "" && !slices.Contains(t.readings, reading) {
			t.readings = append(t.readings, reading)
		}
	}
	if clean := id.Clean(text); id.Event.Names(clean) {
		t.inID = clean
	} else if len(text) >= shortestCutID {
		t.inID = strings.ToUpper(text)
	}
	return t
}

func (s Search) empty() bool { return s.Terms == nil }

// Finds reports whether an event's payload, type, ids, subject or idempotency key hold the text: in any
// letter case, however its characters are escaped, and whatever the spacing around JSON's punctuation.
func (s Search) Finds(e Event) bool {
	if s.empty() {
		return true
	}
	var short [4 << 10]byte // most payloads fit, and so need no allocation
	payload, ok := normalASCII(slices.Grow(short[:0], len(e.Payload))[:len(e.Payload)], e.Payload)
	if !ok {
		payload = []byte(normal(Readable(string(e.Payload))))
	}
	eventType, key := strings.ToLower(e.Type), ""
	for _, name := range []*string{e.IdempotencyKey, e.WebhookID, e.SvixEventID, e.Subject, e.OrderingKey} {
		if name != nil {
			key += "\n" + normal(*name) // no reading has a line break, so none matches across it
		}
	}
	for _, name := range e.Channels {
		key += "\n" + normal(name)
	}
	lacks := func(t term) bool {
		return !strings.Contains(eventType, t.inType) && (t.inID == "" || !strings.Contains(e.ID, t.inID)) &&
			!slices.ContainsFunc(t.readings, func(r string) bool { return bytes.Contains(payload, []byte(r)) || strings.Contains(key, r) })
	}
	if s.Any {
		return slices.ContainsFunc(s.terms, func(t term) bool { return !lacks(t) })
	}
	return !lacks(s.whole) || len(s.terms) > 0 && !slices.ContainsFunc(s.terms, lacks)
}

var escapes = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+`)

// Readable undoes the escapes in JSON text.
func Readable(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+run+`"`), &plain) // the pattern matches valid escapes alone
		return plain
	})
}

const punctuation = "{}[]:,"

// normal folds letter case, and keeps one space between words and none beside punctuation.
func normal(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	joins := false
	for word := range strings.FieldsSeq(norm.NFC.String(strings.ToLower(text))) {
		if joins && strings.IndexByte(punctuation, word[0]) < 0 {
			out.WriteByte(' ')
		}
		out.WriteString(word)
		joins = strings.IndexByte(punctuation, word[len(word)-1]) < 0
	}
	return out.String()
}

// folded has each ASCII character in lower case, a space for any white space, and 0 for what needs the slow way.
var folded = func() (table [256]byte) {
	for c := range rune(utf8.RuneSelf) {
		table[c] = byte(unicode.ToLower(c))
		if unicode.IsSpace(c) {
			table[c] = ' '
		}
	}
	table['\\'] = 0
	return table
}()

// normalASCII is normal in one pass, into a buffer as long as the text. It gives up at an escape or a character beyond ASCII.
func normalASCII(out, text []byte) (_ []byte, ok bool) {
	n, spaced := 0, false
	for _, c := range text {
		switch c = folded[c]; c {
		case 0:
			return nil, false
		case ' ':
			spaced = n > 0
			continue
		}
		if spaced && strings.IndexByte(punctuation, c) < 0 && strings.IndexByte(punctuation, out[n-1]) < 0 {
			out[n] = ' '
			n++
		}
		out[n], spaced = c, false
		n++
	}
	return out[:n], true
}
