package support

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
)

// maxTerms is how many ids, addresses or URLs are taken from one text. Each costs a query.
const maxTerms = 20

var (
	pastedID    = regexp.MustCompile(`(?i)\b[a-z]{2,3}_[0-9a-z]{26}\b`)
	pastedURL   = regexp.MustCompile(`(?i)\bhttps?://[^\s"'<>]+`)
	pastedEmail = regexp.MustCompile(`[\pL\pN_][\pL\pN_.%+'-]*@[\pL\pN-]+(?:\.[\pL\pN-]+)*`)
)

// idRanks puts first the id that says most about what happened. Other kinds have 0.
var idRanks = map[id.Kind]int{id.Attempt: 5, id.Delivery: 4, id.Event: 3, id.Recovery: 2, id.Endpoint: 1}

// idsIn finds the ids in a link to the portal, or in a line of a log.
func idsIn(text string) []string {
	ids := pastedID.FindAllString(text, maxTerms)
	for i := range ids {
		ids[i] = id.Clean(ids[i])
	}
	rank := func(pasted string) int { return idRanks[id.Kind(pasted[:strings.IndexByte(pasted, '_')+1])] }
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(rank(b), rank(a)) })
	return ids
}

// emailsIn finds the addresses in a text such as a mail's header or a mailto: link.
// The credentials in a URL are not an address.
func emailsIn(text string) (emails []string) {
	if whole, err := input.Email("q", text); err == nil && !strings.Contains(text, ":") {
		emails = append(emails, whole) // it may have characters that the pattern leaves out
	}
	text = strings.NewReplacer("%40", "@", "%2B", "+", "%2b", "+").Replace(pastedURL.ReplaceAllString(text, " "))
	for _, found := range pastedEmail.FindAllString(text, maxTerms) {
		if email := input.FoldEmail(found); !slices.Contains(emails, email) {
			emails = append(emails, email)
		}
	}
	return emails
}

// urlsIn finds the URLs in a text. One without a scheme counts only if it is the whole text.
func urlsIn(text string) (urls []*url.URL) {
	found := pastedURL.FindAllString(text, maxTerms)
	if found == nil && emailsIn(text) == nil {
		found = []string{"https://" + text}
	}
	for _, typed := range found {
		if address, err := url.Parse(strings.TrimRight(typed, ".,;)")); err == nil && address.Hostname() != "" {
			urls = append(urls, address)
		}
	}
	return urls
}

// withoutAddresses is what is left of a text beside its URLs, e-mail addresses and ids, which have been tried already.
func withoutAddresses(text string) string {
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool {
		return pastedURL.MatchString(word) || pastedID.MatchString(word) || emailsIn(word) != nil
	})
	if len(words) == len(strings.Fields(text)) {
		return "" // a host name without a scheme is the whole text
	}
	return strings.Join(words, " ")
}
