package vault

import (
	"crypto/hmac"
	"crypto/sha256"
)

// sealedDigestBytes is not a plain digest's length, which tells the two apart.
const sealedDigestBytes = 20

// SealDigest turns a request's SHA-256 into a value that confirms no guess at its payload without the key.
// The owner keeps equal payloads from looking equal. Nil, or a digest that is sealed already, comes back as it is.
func (v *Vault) SealDigest(owner string, digest []byte) []byte {
	if len(digest) != sha256.Size {
		return digest
	}
	return mac(v.digestKey, owner, digest)[:sealedDigestBytes]
}

// SameDigest reports whether two digests, sealed or not, are of the same request.
func (v *Vault) SameDigest(owner string, a, b []byte) bool {
	return hmac.Equal(v.SealDigest(owner, a), v.SealDigest(owner, b))
}

func mac(key []byte, owner string, message []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(owner + "\x00"))
	h.Write(message)
	return h.Sum(nil)
}
