package history

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// decoration is what people put around the thing that they look for.
const decoration = "#№\"'`“”‘’«»()<>[]{},;:.!?*…"

var (
	// jsonFragment matches a member of an object, or several items of an array.
	jsonFragment = regexp.MustCompile(`"\s*:|\[[^\]]*,|,[^\[]*\]`)
	// attachedLabel matches the "order#" of order#10482, and the label of order_id="10482".
	attachedLabel = regexp.MustCompile(`^[\pL_]+[#:=]["'(\[{<]*(#?[\pL\d_-]*\d)`)
	plainWord     = regexp.MustCompile(`^[\pL_'’]+$`)
	digitOrAt     = regexp.MustCompile(`[\d@]`)
)

// termsOf picks out of typed text what an event must contain. A piece of JSON is
// taken as it is, and so is a run of plain words, such as a name. Beside a number or
// an address, plain words are dropped: the payload of "order 10482" may not say "order".
func termsOf(text string) []string {
	if jsonFragment.MatchString(text) {
		return []string{text}
	}
	if labelled := labelledWebhookID.FindStringSubmatch(text); labelled != nil && labelled[0] == text {
		return []string{cmp.Or(bare(labelled[1]), text)}
	}
	words := wordsOf(text)
	others := slices.DeleteFunc(slices.Clone(words), plainWord.MatchString)
	if isLogLine(text) && slices.ContainsFunc(others, identifies) {
		others = slices.DeleteFunc(others, func(word string) bool { return !identifies(word) })
	}
	switch {
	case len(words) == 0:
		return []string{text}
	case len(others) == 0:
		return []string{strings.TrimSpace(bare(text))}
	case slices.ContainsFunc(others, telling):
		return others
	}
	return words
}

// wordsOf splits a text, and takes the decoration and the label off each word.
func wordsOf(text string) (words []string) {
	for word := range strings.FieldsSeq(text) {
		if word = bare(attachedLabel.ReplaceAllString(bare(word), "$1")); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func bare(word string) string { return strings.Trim(word, decoration) }

// telling reports whether a word says enough to be looked for alone.
func telling(word string) bool { return len(word) >= 4 && digitOrAt.MatchString(word) }

// identifies is telling for a word of a log's line, whose times are the log's own.
func identifies(word string) bool { return telling(word) && !logTime.MatchString(word) }

// HasIdentifier reports whether a text holds something like an order's number or an address.
func HasIdentifier(text string) bool { return slices.ContainsFunc(wordsOf(text), identifies) }
