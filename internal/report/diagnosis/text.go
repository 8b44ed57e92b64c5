package diagnosis

import (
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Text is a sentence in parts, so that a page can link it and show its times in
// the reader's zone, and a mail can write the same sentence plainly.
type Text []Part

// Part is a piece of a Text. Its Style says which other fields are set.
type Part struct {
	Style Style
	// Words is the part as plain text, whatever its style.
	Words   string
	Time    time.Time
	Target  Subject
	Outcome attempt.Outcome
}

// Style is what kind of thing a Part is.
type Style int

// The styles.
const (
	Plain Style = iota
	Code
	Link
	Badge
	Second
	Minute
	// Countdown is a due time. It is the predicate of its sentence.
	Countdown
)

func (t Text) String() string {
	var plain strings.Builder
	for _, part := range t {
		plain.WriteString(part.Words)
	}
	return plain.String()
}

// say fills each "{}" in a sentence with a part. Users' text could hold a "{}",
// so it goes in a part and never in the sentence.
func say(sentence string, parts ...Part) (text Text) {
	for i, between := range strings.Split(sentence, "{}") {
		text = append(text, plain(between))
		if i < len(parts) {
			text = append(text, parts[i])
		}
	}
	return text
}

func plain(words string) Part { return Part{Words: words} }

func code(words string) Part { return Part{Style: Code, Words: words} }

func link(to Subject, words string) Part { return Part{Style: Link, Words: words, Target: to} }

func span(d time.Duration) Part { return plain(timetext.Span(d)) }

func count[N numtext.Integer](n N, one, many string) Part { return plain(numtext.Count(n, one, many)) }

// cappedEvents is count for a tally of events that stops at a limit.
func cappedEvents(n, limit int64) Part {
	if n >= limit {
		return plain(numtext.Number(limit) + " or more events")
	}
	return count(n, "event", "events")
}

// agree returns the word that goes with n things.
func agree[N numtext.Integer](n N, one, many string) Part {
	if n == 1 {
		return plain(one)
	}
	return plain(many)
}

// names lists event types, and cuts a long list short.
func names(all []string) Part {
	const most = 12
	if len(all) > most {
		return code(strings.Join(all[:most], ", ") + ", …")
	}
	return code(strings.Join(all, ", "))
}

// list joins texts with commas, and the last with "and".
func list(items []Text) (text Text) {
	for i, item := range items {
		if i == len(items)-1 && i > 0 {
			text = append(text, plain(" and "))
		} else if i > 0 {
			text = append(text, plain(", "))
		}
		text = append(text, item...)
	}
	return text
}

func badge(o attempt.Outcome) Part {
	words := Outcome(o).Label
	if o.Status == nil {
		words = "no response (" + words + ")"
	}
	return Part{Style: Badge, Words: words, Outcome: o}
}

func second(t time.Time) Part {
	return Part{Style: Second, Words: t.UTC().Format("15:04:05 UTC on 2 Jan 2006"), Time: t}
}

func minute(t time.Time) Part {
	return Part{Style: Minute, Words: timetext.Minute(t), Time: t}
}

func countdown(due time.Time) Part {
	return Part{Style: Countdown, Words: "is due at " + second(due).Words, Time: due}
}
