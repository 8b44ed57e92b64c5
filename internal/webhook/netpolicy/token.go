package netpolicy

import (
	"regexp"
	"strings"
)

// longestLead is how far back tokenLead looks.
const longestLead = 64

var (
	// origin matches what comes before the path. A URL may be written without its scheme.
	origin = regexp.MustCompile(`^(?:[^/?#]*//)?[^/?#]*`)
	// urlPart matches a segment of the path, or one parameter, with the mark that begins it.
	urlPart = regexp.MustCompile(`[?&#][^&#]*|/[^/?#]*`)
	// tokenLead matches a path after which comes a token, however short or plain it is.
	tokenLead = regexp.MustCompile(`(?i)/(?:hooks/(?:catch|standard)/[0-9]+|(?:api[_-]?)?key|token|secret|password)$`)

	// tokenShape matches a UUID, and runs of characters that are too long for a word or an id.
	tokenShape = regexp.MustCompile(`(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|[0-9]{20}|[A-Za-z0-9]{28}`)
	longHex    = regexp.MustCompile(`(?i)[0-9a-f]{12,}`)
	// numbering matches the digits in names such as v1beta2, oauth2callback and office365.
	numbering = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])v[0-9]+(?:(?:alpha|beta)[0-9]*)?|oauth[12]|[0-9]+(?:$|[^a-z0-9])`)
)

// maskTokens hides each segment of the path, and each parameter's value, that looks like a token.
// For automation services, such a URL is all that is needed to start a workflow.
func maskTokens(url string, found func(lead, secret string)) string {
	at := len(origin.FindString(url))
	var masked strings.Builder
	masked.WriteString(url[:at])
	for _, part := range urlPart.FindAllString(url[at:], -1) {
		lead, announced := part[:1], false
		if lead == "/" {
			announced = tokenLead.MatchString(url[max(0, at-longestLead):at])
		} else if name, _, named := strings.Cut(part, "="); named && !looksRandom(name[1:]) {
			lead = name + "="
		}
		value := part[len(lead):]
		if value != "" && value != Masked && (announced || looksRandom(unescape(value))) {
			found("", value)
			value = Masked
		}
		masked.WriteString(lead + value)
		at += len(part)
	}
	return masked.String()
}

// looksRandom tells a token from a name. When in doubt it says yes, for a name that is hidden costs little.
func looksRandom(text string) bool {
	if tokenShape.MatchString(text) {
		return true
	}
	for _, run := range longHex.FindAllString(text, -1) {
		if strings.Trim(run, "0123456789") != "" {
			return true
		}
	}
	// In random letters and digits, about half of the neighbours are odd. In names, hardly any is.
	name, odd := numbering.ReplaceAllString(text, "-"), 0
	for i := 1; i < len(name); i++ {
		if isOddPair(name[i-1], name[i], name[i+1:]) {
			odd++
		}
	}
	return odd >= 3+min(len(text)/20, 1)
}

// clusters lists, for each consonant, the consonants that commonly follow it in words.
var clusters = map[byte]string{
	'b': "bhjlrs", 'c': "chklqrst", 'd': "dglmrs", 'f': "flrst", 'g': "ghlmnrs", 'h': "lmnrt", 'k': "flns",
	'l': "bcdfklmpstv", 'm': "blmps", 'n': "bcdfgklnstv", 'p': "dhlprst", 'r': "bcdfgklmnprstv",
	's': "cfhklmpqstw", 't': "cfhlmprstw", 'w': "hlnrs", 'x': "cpt", 'z': "z",
}

// isOddPair reports whether names seldom have b straight after a.
func isOddPair(a, b byte, rest string) bool {
	switch {
	case !isLetter(a) && !isDigit(a), !isLetter(b) && !isDigit(b):
		return false
	case isDigit(a) || isDigit(b):
		return isDigit(a) != isDigit(b)
	case isLower(a) && !isLower(b):
		// In camelCase, a capital begins a word.
		return len(rest) < 2 || !isLower(rest[0]) || !isLower(rest[1])
	}
	a, b = a|' ', b|' ' // lower case
	return !isVowel(a) && !isVowel(b) && strings.IndexByte(clusters[a], b) < 0
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c | ' ') }
func isVowel(c byte) bool  { return strings.IndexByte("aeiouy", c) >= 0 }
