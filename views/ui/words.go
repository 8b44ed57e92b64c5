package ui

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/waybill-project/waybill/internal/base/numtext"
)

// Words fills each "{}" in a sentence with a component. Unlike templ's own markup,
// it adds no space between a component and the punctuation after it. Never put
// users' text in the sentence, where it could hold a "{}"; pass it through Plain.
func Words(sentence string, parts ...templ.Component) templ.Component {
	var all []templ.Component
	for i, text := range strings.Split(sentence, "{}") {
		all = append(all, Plain(text))
		if i < len(parts) {
			all = append(all, parts[i])
		}
	}
	return templ.Join(all...)
}

// Series joins components with commas.
func Series(parts []templ.Component) templ.Component {
	return Words(strings.TrimSuffix(strings.Repeat("{}, ", len(parts)), ", "), parts...)
}

// Plain is escaped text as a component.
func Plain(text string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		_, err := io.WriteString(w, templ.EscapeString(text))
		return err
	})
}

// sentence gives an error message a capital and a full stop.
func sentence(message string) string {
	return Capital(strings.TrimSuffix(message, ".")) + "."
}

// Capital gives text a capital first letter.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Number writes a number with its thousands grouped.
func Number[N numtext.Integer](n N) string { return numtext.Number(n) }

// Count writes a number and its noun, such as "2 events".
func Count[N numtext.Integer](n N, one, many string) string { return numtext.Count(n, one, many) }

// ISO writes a time for a datetime attribute.
func ISO(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Precision is how exactly a time is shown. static/app.js knows the same three.
type Precision string

// The precisions of a time.
const (
	ToSecond Precision = "second"
	ToMinute Precision = "minute"
	// Dated is ToMinute with the date even if it is today's, for the end of a range.
	Dated Precision = "dated"
)

// clock writes a time in UTC, for a reader whose browser runs no script. The
// date is left out when it is today's, and the year when it is within half a year.
func (p Page) clock(t time.Time, to Precision) string {
	layout := "15:04:05 UTC"
	if to != ToSecond {
		layout = "15:04 UTC"
	}
	switch {
	case t.Sub(p.Now).Abs() > 183*24*time.Hour:
		layout = "Mon 2 Jan 2006 " + layout
	case to == Dated || t.UTC().Format(time.DateOnly) != p.Now.UTC().Format(time.DateOnly):
		layout = "Mon 2 Jan " + layout
	}
	return t.UTC().Format(layout)
}

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, most int) string {
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
