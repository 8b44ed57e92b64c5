package history

import (
	"regexp"
	"slices"
	"strings"
)

// decoration is what people put around the thing that they look for.
const decoration = "#№\"'`“”‘’«»()<>,;:.!?*…"

var (
	jsonFragment = regexp.MustCompile(`"\s*:|[{}\[\]]`)
	// attachedLabel matches the "order#" of order#10482.
	attachedLabel = regexp.MustCompile(`^[\pL_]+[#:=](#?[\pL\d_-]*\d)`)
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
		return labelled[1:]
	}
	var words []string
	for word := range strings.FieldsSeq(text) {
		if word = strings.Trim(attachedLabel.ReplaceAllString(strings.Trim(word, decoration), "$1"), decoration); word != "" {
			words = append(words, word)
		}
	}
	others := slices.DeleteFunc(slices.Clone(words), plainWord.MatchString)
	switch {
	case len(words) == 0:
		return []string{text}
	case len(others) == 0:
		return []string{strings.TrimSpace(strings.Trim(text, decoration))}
	case slices.ContainsFunc(others, identifies):
		return others
	}
	return words
}

// identifies reports whether a word is telling enough to be looked for alone.
func identifies(word string) bool { return len(word) >= 4 && digitOrAt.MatchString(word) }
