// Package seal encrypts secrets at rest, under keys derived from WAYBILL_SECRET_KEY.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
)

// format is the first byte of every sealed value, so that a later scheme can tell them apart.
const format = 1

// Box seals and opens values.
type Box struct {
	secret []byte
	aead   cipher.AEAD
	// Other opens what another key sealed, while the key is being changed. It may be nil.
	Other *Box
}

// New derives a Box from the installation's secret key.
func New(secretKey string) (*Box, error) {
	box := &Box{secret: []byte(secretKey)}
	block, err := aes.NewCipher(box.Derive("seal"))
	if err != nil {
		return nil, fmt.Errorf("setting up AES: %w", err)
	}
	if box.aead, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return nil, fmt.Errorf("setting up GCM: %w", err)
	}
	return box, nil
}

// Derive returns a 32-byte key for a purpose, which reveals nothing of the secret key.
func (b *Box) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, b.secret)
	mac.Write([]byte(purpose + "\x00"))
	return mac.Sum(nil)
}

// Seal encrypts a value for the row with the given id. Copied to another row,
// it does not open.
func (b *Box) Seal(owner, value string) []byte {
	return b.aead.Seal([]byte{format}, nil, []byte(value), []byte(owner))
}

// Open decrypts what Seal returned.
func (b *Box) Open(owner string, sealed []byte) (string, error) {
	body, known := bytes.CutPrefix(sealed, []byte{format})
	value, err := b.aead.Open(nil, nil, body, []byte(owner))
	if err != nil && b.Other != nil {
		return b.Other.Open(owner, sealed)
	}
	if !known || err != nil {
		return "", errors.New("a stored secret could not be decrypted with WAYBILL_SECRET_KEY")
	}
	return string(value), nil
}

// Check is a fingerprint of the key, which reveals nothing of it.
func (b *Box) Check() []byte { return b.Derive("key check") }

// With returns whichever of the Box and its Other has this fingerprint, or nil.
func (b *Box) With(check []byte) *Box {
	if b == nil || bytes.Equal(b.Check(), check) {
		return b
	}
	return b.Other.With(check)
}
