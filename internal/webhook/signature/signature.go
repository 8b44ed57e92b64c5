// Package signature makes signing secrets and signs webhooks, as the Standard
// Webhooks specification lays down.
package signature

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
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

// ParseText is ParseSecret for a secret that is used as text, whatever it begins with.
func ParseText(typed string) (string, error) {
	secret, err := cleanSecret(typed)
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
	// HMAC would take such a key as text, and no receiver that holds the public key could verify that.
	if kind, _, _ := strings.Cut(strings.ToLower(secret), "_"); kind == "whsk" || kind == "whpk" {
		return "", fault.Invalid("secret", "begins with %s_, so it is an ed25519 key, and webhooks are signed with HMAC-SHA256 alone; give a %s secret, or none to have one made", kind, prefix)
	}
	return secret, nil
}

// Standard gives a secret's key as whsec_ and base64, the one form that the official libraries take.
func Standard(secret string) string {
	return prefix + base64.StdEncoding.EncodeToString(Key(secret))
}

// Sign returns the value of the webhook-signature header for one request.
func Sign(secret, id string, at time.Time, body []byte) (string, error) {
	key := Key(secret)
	if len(key) == 0 {
		return "", errEmpty
	}
	return "v1," + base64.StdEncoding.EncodeToString(Digest(key, []byte(id+"."+strconv.FormatInt(at.Unix(), 10)+"."), body)), nil
}

// Key is what the base64 after whsec_ decodes to, or else the secret's own bytes.
func Key(secret string) []byte {
	if encoded, ok := strings.CutPrefix(secret, prefix); ok {
		if key, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return key
		}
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
