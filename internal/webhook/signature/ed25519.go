package signature

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// Scheme is how a secret signs.
type Scheme string

// HMAC signs v1, which the receiver checks with the same secret. Ed25519 signs v1a, which it checks with a public key.
const (
	HMAC    Scheme = "hmac"
	Ed25519 Scheme = "ed25519"
)

const (
	privatePrefix = "whsk_"
	publicPrefix  = "whpk_"
	// storedPrefix comes before the base64 of a stored private key. It cannot be whsk_, because an earlier release took
	// that as the text of an HMAC secret. No release has accepted a line break in one.
	storedPrefix = "ed25519\n"
)

// Name is the scheme as people write it.
func (s Scheme) Name() string {
	if s == Ed25519 {
		return "Ed25519"
	}
	return "HMAC-SHA256"
}

// New returns a random secret of the scheme, as one would type it.
func (s Scheme) New() string {
	if s != Ed25519 {
		return NewSecret()
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return privatePrefix + base64.StdEncoding.EncodeToString(seed)
}

// ParseScheme reads a scheme as typed, and refuses it if the secret that was typed beside it is of the other. Either may be empty.
func ParseScheme(typed, typedSecret string) (Scheme, error) {
	if strings.TrimSpace(typed) == "" {
		return "", nil
	}
	scheme, err := input.Choice("signature", typed, HMAC, Ed25519)
	switch {
	case err != nil, strings.TrimSpace(typedSecret) == "":
		return scheme, err
	case scheme == Ed25519 && !IsKey(typedSecret):
		return "", fault.Invalid("secret", "must be an Ed25519 private key, which begins with %s, for the signature ed25519; leave it out to have one made", privatePrefix)
	case scheme == HMAC && IsKey(typedSecret):
		return "", fault.Invalid("secret", "is an Ed25519 key, so the signature must be ed25519 and not hmac")
	}
	return scheme, nil
}

// SchemeOf tells the scheme of a stored secret.
func SchemeOf(secret string) Scheme {
	if strings.HasPrefix(secret, storedPrefix) {
		return Ed25519
	}
	return HMAC
}

// IsKey reports whether typed text begins as an Ed25519 key does, private or public.
func IsKey(typed string) bool { return begins(typed, privatePrefix) || IsPublicKey(typed) }

// IsPublicKey is IsKey for a public one.
func IsPublicKey(typed string) bool { return begins(typed, publicPrefix) }

func begins(typed, prefix string) bool { return strings.HasPrefix(input.Fold(typed), prefix) }

// PublicKey is that of a stored secret, as whpk_ and base64. It is empty for an HMAC secret.
func PublicKey(secret string) string {
	key := privateKey(secret)
	if key == nil {
		return ""
	}
	return publicPrefix + base64.StdEncoding.EncodeToString(key[ed25519.SeedSize:])
}

// ParsePublicKey checks a public key that someone typed.
func ParsePublicKey(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if !isPublic(typed) {
		return "", fault.Invalid("secret", "must be %s and then %d bytes in standard base64", publicPrefix, ed25519.PublicKeySize)
	}
	return typed, nil
}

func isPublic(text string) bool { return len(decodeAfter(publicPrefix, text)) == ed25519.PublicKeySize }

// parsePrivateKey takes a seed alone, or one followed by its public key, as Svix and libsodium write it.
func parsePrivateKey(typed string) (string, error) {
	if IsPublicKey(typed) {
		return "", fault.Invalid("secret", "is a public key, which cannot sign; give the private key, which begins with %s, or choose the signature ed25519 and give none", privatePrefix)
	}
	given := decodeAfter(privatePrefix, typed)
	if len(given) != ed25519.SeedSize && len(given) != ed25519.PrivateKeySize {
		return "", fault.Invalid("secret", "must be %s and then an Ed25519 private key of %d or %d bytes in standard base64", privatePrefix, ed25519.SeedSize, ed25519.PrivateKeySize)
	}
	key := ed25519.NewKeyFromSeed(given[:ed25519.SeedSize])
	if !slices.Equal(given, key[:len(given)]) {
		return "", fault.Invalid("secret", "is not an Ed25519 private key: its second half is not the public key of its first")
	}
	return storedPrefix + base64.StdEncoding.EncodeToString(key), nil
}

// privateKey is nil unless the stored secret is one.
func privateKey(secret string) ed25519.PrivateKey {
	if key := decodeAfter(storedPrefix, secret); len(key) == ed25519.PrivateKeySize {
		return key
	}
	return nil
}

// decodeAfter is nil unless the text is the prefix and base64.
func decodeAfter(prefix, text string) []byte {
	if encoded, ok := strings.CutPrefix(text, prefix); ok {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return decoded
		}
	}
	return nil
}
