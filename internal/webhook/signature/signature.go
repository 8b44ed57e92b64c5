// Package signature makes signing secrets and signs webhooks, as the Standard
// Webhooks specification lays down.
package signature

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// prefix marks a secret whose key is the base64 that follows it.
const prefix = "whsec_"

// Key sizes in bytes. The specification sets the range for whsec_ secrets. Raw
// ones come from an operator's earlier sender, so their range is wider.
const (
	newKeyBytes = 32
	minKeyBytes = 24
	maxKeyBytes = 64
	minRawBytes = 16
	maxRawBytes = 256
)

var errEmpty = errors.New("the signing secret is empty")

// NewSecret returns a random signing secret.
func NewSecret() string {
	key := make([]byte, newKeyBytes)
	_, _ = rand.Read(key) // It never fails.
	return prefix + base64.StdEncoding.EncodeToString(key)
}

// ParseSecret checks a secret that someone typed, and returns it as it should
// be stored. A refusal never repeats the secret.
func ParseSecret(typed string) (string, error) {
	secret, err := cleanSecret(typed)
	encoded, prefixed := strings.CutPrefix(secret, prefix)
	if err != nil || !prefixed {
		return ParseText(typed)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fault.Invalid("secret", "must be standard base64, with its padding, after %s; if your earlier sender used it whole, as text, set the legacy signature's key to text", prefix)
	}
	if len(key) < minKeyBytes || len(key) > maxKeyBytes {
		return "", fault.Invalid("secret", "must decode to between %d and %d bytes after %s, not %d", minKeyBytes, maxKeyBytes, prefix, len(key))
	}
	return secret, nil
}

// ParseText is ParseSecret for a secret that is used as text, even if it begins with whsec_.
func ParseText(typed string) (string, error) {
	secret, err := cleanSecret(typed)
	if err == nil && IsKey(secret) {
		return parsePrivateKey(secret)
	}
	if err == nil && (len(secret) < minRawBytes || len(secret) > maxRawBytes) {
		return "", fault.Invalid("secret", "must be between %d and %d bytes long, not %d", minRawBytes, maxRawBytes, len(secret))
	}
	return secret, err
}

func cleanSecret(typed string) (string, error) {
	secret := strings.TrimSpace(typed)
	if !utf8.ValidString(secret) {
		return "", fault.Invalid("secret", "must be valid UTF-8 text")
	}
	// This applies to whsec_ secrets too, since the base64 decoder skips line breaks.
	if strings.ContainsFunc(secret, unicode.IsControl) {
		return "", fault.Invalid("secret", "must not contain line breaks or other control characters")
	}
	return secret, nil
}

// Shown is what a receiver needs of a stored secret: all of an HMAC secret, or the public key. A private key is never shown.
func Shown(secret string) string { return cmp.Or(PublicKey(secret), secret) }

// Standard is Shown with an HMAC key as whsec_ and base64, the one form that the official libraries take.
// A public key stays as it is.
func Standard(secret string) string {
	if isPublic(secret) {
		return secret
	}
	return cmp.Or(PublicKey(secret), prefix+base64.StdEncoding.EncodeToString(Key(secret)))
}

// Sign returns one signature for the webhook-signature header of a request.
func Sign(secret, id string, at time.Time, body []byte) (string, error) {
	if private := privateKey(secret); private != nil {
		return "v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(private, append(lead(id, at), body...))), nil
	}
	key := Key(secret)
	if len(key) == 0 {
		return "", errEmpty
	}
	return "v1," + base64.StdEncoding.EncodeToString(Digest(key, lead(id, at), body)), nil
}

// Verify reports whether one of a request's signatures is that of a secret, or of a public key from ParsePublicKey.
func Verify(secret, id string, at time.Time, body []byte, signatures []string) bool {
	if isPublic(secret) {
		public, signed := decodeAfter(publicPrefix, secret), append(lead(id, at), body...)
		return slices.ContainsFunc(signatures, func(got string) bool { return ed25519.Verify(public, signed, decodeAfter("v1a,", got)) })
	}
	want, err := Sign(secret, id, at, body)
	return err == nil && slices.ContainsFunc(signatures, func(got string) bool { return hmac.Equal([]byte(got), []byte(want)) })
}

// lead is what is signed before the body.
func lead(id string, at time.Time) []byte {
	return []byte(id + "." + strconv.FormatInt(at.Unix(), 10) + ".")
}

// Key is an HMAC secret's: what the base64 after whsec_ decodes to, or else its own bytes.
func Key(secret string) []byte {
	if key := decodeAfter(prefix, secret); key != nil {
		return key
	}
	return []byte(secret)
}

// Digest is the HMAC-SHA256 of some parts.
func Digest(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}
