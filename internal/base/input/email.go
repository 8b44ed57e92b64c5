package input

import (
	"net/mail"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"

	"github.com/waybill-project/waybill/internal/base/fault"
)

const maxEmailBytes = 254

// Email returns a bare address, as FoldEmail spells it.
func Email(field, typed string) (string, error) {
	s, err := Line(field, typed, maxEmailBytes)
	if err != nil {
		return "", err
	}
	address, err := mail.ParseAddress(trimPasted(s))
	if err != nil {
		return "", fault.Invalid(field, "%q is not an e-mail address", s)
	}
	email := FoldEmail(address.Address)
	local, domain := splitEmail(email)
	switch {
	case local == "" || domain == "" || len(email) > maxEmailBytes:
		return "", fault.Invalid(field, "%q is not an e-mail address", s)
	case !isASCII(domain):
		return "", fault.Invalid(field, "%q is not an e-mail address: %+q is not a domain name", s, domain)
	case strings.ContainsFunc(local, func(r rune) bool { return r != ' ' && unicode.IsSpace(r) }):
		return "", fault.Invalid(field, "%q is not an e-mail address: it has a space in it", s)
	}
	return email, nil
}

// FoldEmail gives the one spelling under which a mailbox is stored: in lower case,
// without invisible characters, and with its domain in ASCII, which every mail server takes.
func FoldEmail(typed string) string {
	local, domain := splitEmail(Fold(trimPasted(typed)))
	if domain == "" {
		return local
	}
	return norm.NFC.String(dropInvisible(local, "")) + "@" + ASCIIDomain(domain)
}

// ASCIIDomain writes an international domain as DNS has it. Anything else is left as it is.
func ASCIIDomain(domain string) string {
	if isASCII(domain) {
		return domain
	}
	const joiners = "\u200c\u200d" // part of the spelling in some scripts
	for _, kept := range []string{joiners, ""} {
		if ascii, err := idna.Lookup.ToASCII(dropInvisible(domain, kept)); err == nil {
			return ascii
		}
	}
	return domain
}

// trimPasted takes off what comes with an address that is copied from a page or a mail.
func trimPasted(typed string) string {
	s := strings.TrimFunc(typed, func(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) })
	if scheme, rest, ok := strings.Cut(s, ":"); ok && strings.EqualFold(scheme, "mailto") {
		return rest
	}
	return s
}

func splitEmail(email string) (local, domain string) {
	if at := strings.LastIndexByte(email, '@'); at >= 0 {
		return email[:at], email[at+1:]
	}
	return email, ""
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func dropInvisible(s, except string) string {
	return strings.Map(func(r rune) rune {
		if isInvisible(r) && !strings.ContainsRune(except, r) {
			return -1
		}
		return r
	}, s)
}
