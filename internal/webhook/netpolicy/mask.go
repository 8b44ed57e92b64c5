package netpolicy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Masked stands in for a secret.
const Masked = "****"

// maxNesting bounds the search for secrets in URLs within URLs. A value that
// nests deeper is hidden unread.
const maxNesting = 3

// minBareSecret is the shortest secret that MaskIn looks for without its name.
// Shorter ones would match ordinary words and numbers.
const minBareSecret = 4

// secretName matches a parameter name in lower case. The short words must end
// where a word does, which spares "design", "author" and "keyword".
var secretName = regexp.MustCompile(
	`token|secret|passw|passphrase|pwd|signature|credential|authoriz|authentic|session|bearer|jwt|hmac|apikey|` +
		`(key|auth|code|sig|hash)s?([^a-z]|$)|(^|[^a-z])(pass|pw|sign)([^a-z]|$)`)

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// Mask gives a URL as it is stored, and as anybody may read it: MaskCredentials, and also
// whatever looks like a token in its path or query. It takes any string, relative and broken URLs included.
func Mask(url string) string {
	return maskTokens(MaskCredentials(url), ignore)
}

// MaskCredentials gives a URL as those who may edit it read it. It hides the login, a chat
// service's token, and the values of parameters whose names suggest a secret.
func MaskCredentials(url string) string {
	return mask(url, 0, ignore)
}

func ignore(_, _ string) {}

// MaskIn hides the secrets of url wherever text repeats them, as a receiver's
// reply may, and any others that are given.
func MaskIn(text, url string, others ...string) string {
	var pairs [][2]string
	found := func(lead, secret string) {
		for _, form := range []string{secret, escapeNonASCII(secret), unescape(secret)} {
			if len(form) >= minBareSecret {
				pairs = append(pairs, [2]string{form, Masked})
			} else if lead != "" {
				pairs = append(pairs, [2]string{lead + form, lead + Masked})
			}
		}
	}
	maskTokens(mask(url, 0, found), found)
	for _, secret := range others {
		found("", secret)
	}
	// Longest first, or a secret that contains another would be left half shown.
	slices.SortFunc(pairs, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	for _, pair := range pairs {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// mask reports each secret that it hides to found, with the text that names it.
func mask(url string, depth int, found func(lead, secret string)) string {
	if url = maskChatTokens(url, found); !strings.ContainsAny(url, "@=") {
		return url
	}
	if cut := cutPassword.FindStringSubmatch(url); cut != nil {
		found("", cut[2])
		url = cut[1] + Masked + url[len(cut[0])-len("@"):]
	}
	head, params := cutBefore(url, "?#")
	var masked strings.Builder
	masked.Grow(len(url))
	masked.WriteString(maskUserinfo(head, found))
	for params != "" {
		separator := params[:1]
		var param string
		param, params = cutBefore(params[1:], "&#")
		masked.WriteString(separator)
		name, value, _ := strings.Cut(param, "=")
		if value != "" && (isSecretName(name) || holdsSecret(value, depth)) {
			found(name+"=", value)
			param = name + "=" + Masked
		}
		masked.WriteString(param)
	}
	return masked.String()
}

// maskUserinfo takes a URL without its query and fragment.
func maskUserinfo(url string, found func(lead, secret string)) string {
	start := 0
	if slash := strings.IndexByte(url, '/'); slash >= 0 && strings.HasPrefix(url[slash:], "//") &&
		!strings.Contains(url[:slash], "@") {
		start = slash + len("//")
	}
	authority, _ := cutBefore(url[start:], "/")
	at := strings.LastIndexByte(authority, '@')
	// With no "//", only a password tells credentials from a mail address.
	if at <= 0 || (start == 0 && !strings.Contains(authority[:at], ":")) {
		return url
	}
	// A user name with no password is itself the secret: an API key.
	user, password, _ := strings.Cut(authority[:at], ":")
	found("", cmp.Or(password, user))
	found("", strings.TrimPrefix(basic(authority[:at]), "Basic "))
	return url[:start] + Masked + url[start+at:]
}

func isSecretName(name string) bool {
	name = unescape(name)
	lower := strings.ToLower(name)
	if secretName.MatchString(lower) {
		return true
	}
	return lower != name && secretName.MatchString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}")))
}

// holdsSecret finds secrets in a value that is itself a URL. A redirect to a
// login page often carries the one that was asked for, as in "?next=".
func holdsSecret(value string, depth int) bool {
	value = unescape(value)
	if !strings.ContainsAny(value, "@=%/") {
		return false
	}
	if depth == maxNesting {
		return true
	}
	if mask(value, depth+1, ignore) != value {
		return true
	}
	// Some servers still take ";" between parameters.
	if _, more, ok := strings.Cut(value, ";"); ok {
		if more = "?" + strings.ReplaceAll(more, ";", "&"); mask(more, depth+1, ignore) != more {
			return true
		}
	}
	return unescape(value) != value && holdsSecret(value, depth+1)
}
