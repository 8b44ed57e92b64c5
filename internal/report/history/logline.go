package history

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/waybill-project/waybill/internal/base/id"
)

const (
	// A text of more than phraseWords is read as a line of a log, or as a sentence from a ticket.
	phraseWords = 3
	// mostNames bounds what is taken from one text. Each name costs a few probes of an index.
	mostNames = 100
)

var (
	logLevel          = regexp.MustCompile(`\b(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|(?i:\b(?:level|severity)"?\s*[:=])`)
	logTime           = regexp.MustCompile(`^(?:\d{4}[-/]\d\d[-/]\d\d(?:T\d|$)|\d\d?:\d\d|\d\d/\pL{3}/\d{4})`)
	labelledWebhookID = regexp.MustCompile(`(?i)\b(?:webhook|svix)[-_ ]id["']?\s*[:=\s]\s*\[?["']?([^\s"',;]+)["']?\]?`)
	longWord          = regexp.MustCompile(`\w[\w-]{6,}\w`)
	// enclosed matches one word between brackets or quotes. In JSON that is inside a log's string, quotes are escaped.
	enclosed = regexp.MustCompile("[\\[({<\"'`“‘«]\\s?([^\\s\\\\\\[\\](){}<>\"'`“”‘’«»,]+)\\s?\\\\?[\\])}>\"'`”’»]")
)

// isLogLine tells a line that was pasted whole from a few words, or a piece of a payload, that were chosen.
func isLogLine(text string) bool {
	if jsonFragment.MatchString(text) {
		return logLevel.MatchString(text) || labelledWebhookID.MatchString(text)
	}
	return len(strings.Fields(text)) > phraseWords || logLevel.MatchString(text) || labelledWebhookID.MatchString(text) ||
		strings.Contains(text, "[") || slices.ContainsFunc(wordsOf(text), logTime.MatchString) && enclosed.MatchString(text)
}

// enclosedIDs returns the ids that a text has between brackets or quotes.
func enclosedIDs(text string) (ids []string) {
	for _, match := range enclosed.FindAllStringSubmatch(text, mostNames) {
		ids = append(ids, slices.DeleteFunc(wordsOf(match[1]), func(word string) bool { return !identifies(word) })...)
	}
	return distinct(ids)
}

// namesInLine returns what may name an event in a line of a log. It leaves out a bare number, which may
// be an amount or a process's id, unless that is marked by brackets, quotes or the label webhook-id.
func namesInLine(line string) (names []string) {
	if labelled := labelledWebhookID.FindStringSubmatch(line); labelled != nil {
		names = append(names, labelled[1], bare(labelled[1]))
	}
	for _, pasted := range idInText.FindAllString(line, mostNames) {
		names = append(names, id.Clean(pasted))
	}
	names = append(names, enclosedIDs(line)...)
	for _, word := range slices.Concat(wordsOf(line), longWord.FindAllString(line, mostNames)) {
		if identifies(word) && strings.ContainsFunc(word, unicode.IsLetter) {
			names = append(names, word)
		}
	}
	return distinct(names)
}

// NamesIn returns what may be an event's webhook id, idempotency key or subject: the
// text itself, with and without its decoration, and what it holds of the kind.
func NamesIn(text string) []string {
	names := []string{text, bare(text)}
	if terms := termsOf(text); len(terms) == 1 {
		names = append(names, terms...)
	}
	return distinct(append(names, namesInLine(text)...))
}

func distinct(names []string) (once []string) {
	for _, name := range names {
		if name != "" && len(once) < mostNames && !slices.Contains(once, name) {
			once = append(once, name)
		}
	}
	return once
}
