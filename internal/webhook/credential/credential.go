// Package credential checks what an endpoint authenticates with: OAuth2 client
// credentials, TLS certificates, and an AWS key or role. It does no I/O.
package credential

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Set is an endpoint's credentials. Each may be nil.
type Set struct {
	OAuth2 *OAuth2
	TLS    *TLS
	AWS    *AWS
}

// Fingerprint changes when any of the credentials does.
func (s Set) Fingerprint() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q", *cmp.Or(s.OAuth2, &OAuth2{}), *cmp.Or(s.TLS, &TLS{}), *cmp.Or(s.AWS, &AWS{})))
}

// Masked returns a copy without its secrets.
func (s Set) Masked() Set {
	if s.OAuth2 != nil {
		o := *s.OAuth2
		o.TokenURL, o.ClientSecret, o.Scopes = netpolicy.Mask(o.TokenURL), netpolicy.Masked, slices.Clone(o.Scopes)
		s.OAuth2 = &o
	}
	if s.TLS != nil && s.TLS.ClientKey != "" {
		t := *s.TLS
		t.ClientKey, s.TLS = netpolicy.Masked, &t
	}
	if s.AWS != nil && s.AWS.SecretAccessKey != "" {
		a := *s.AWS
		a.SecretAccessKey, s.AWS = netpolicy.Masked, &a
	}
	return s
}

// Secrets lists the values to mask in an error or a reply before it is stored.
func (s Set) Secrets() []string {
	if s.OAuth2 == nil {
		return nil
	}
	return []string{s.OAuth2.ClientSecret}
}

// keeps reports whether a write-only field came back as it was shown, or was left out.
func keeps(typed string) bool {
	typed = strings.TrimSpace(typed)
	return typed == "" || typed == netpolicy.Masked
}
