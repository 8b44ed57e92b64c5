// Package vault compresses and encrypts payloads at rest, with whatever could give one away.
// Its keys are random, and are stored under the secret key, so changing that rewrites no payload.
package vault

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/chacha20poly1305"
)

// KeyBytes is the length of a data key.
const KeyBytes = chacha20poly1305.KeySize

// A sealed value is one part, or two. A part has a byte for its kind, two for its key's id, a nonce,
// and the ciphertext with its tag. XChaCha's nonces are long enough to be random for any number of values.
const (
	headerBytes = 3
	overhead    = headerBytes + chacha20poly1305.NonceSizeX + chacha20poly1305.Overhead
)

// kind says what a part holds. It is authenticated, so no part can stand in for another.
type kind byte

const (
	whole kind = iota + 1
	head
	tail
	quote

	compressed kind = 0x80
)

// A payload of over longestWhole has its first headBytes in a part of their own, so that a list need not read the rest.
const (
	longestWhole = 16 << 10
	headBytes    = 1 << 10
	// StartBytes is how much of a sealed payload OpenStart needs.
	StartBytes = longestWhole + overhead
)

// leastSaving is the bytes that make a payload worth decompressing each time that a search reads it.
const leastSaving = 100

// ErrUnreadable is the failure to open a value that is damaged, is another row's, or has a key that we lack.
var ErrUnreadable = errors.New("the stored payload could not be decrypted")

// Each of these holds buffers, so their number does not follow a large machine's cores.
var (
	coders     = min(max(runtime.GOMAXPROCS(0), 2), 4)
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), // the options are valid
		zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(coders))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(coders))
)

// Key is a data key.
type Key struct {
	ID     uint16
	Secret []byte
}

// Vault seals under one key, and opens what any of its keys sealed.
type Vault struct {
	ciphers   map[uint16]cipher.AEAD
	sealingID uint16
	digestKey []byte
	// withheld, unless it is empty, stands in place of every quote.
	withheld string
}

// New takes the keys oldest first. The first also makes the digests, which must outlast a change of key.
func New(keys []Key, sealingID uint16) (*Vault, error) {
	v := &Vault{ciphers: map[uint16]cipher.AEAD{}, sealingID: sealingID}
	for _, key := range keys {
		aead, err := chacha20poly1305.NewX(key.Secret)
		if err != nil {
			return nil, fmt.Errorf("setting up data key %d: %w", key.ID, err)
		}
		v.ciphers[key.ID] = aead
	}
	if v.ciphers[sealingID] == nil {
		return nil, fmt.Errorf("data key %d is missing", sealingID)
	}
	v.digestKey = mac(keys[0].Secret, "digests", nil)
	return v, nil
}

// Seal compresses and encrypts a payload for the row with the given id. Copied to another row, it does not open.
func (v *Vault) Seal(owner string, payload []byte) []byte {
	if len(payload) <= longestWhole {
		var short [2 << 10]byte
		return v.appendCompressed(nil, whole, owner, payload, short[:0])
	}
	return v.appendCompressed(v.appendPart(nil, head, owner, payload[:headBytes]), tail, owner, payload[headBytes:], nil)
}

func (v *Vault) appendCompressed(out []byte, k kind, owner string, plain, scratch []byte) []byte {
	if smaller := encoder.EncodeAll(plain, scratch); len(smaller)+leastSaving <= len(plain) {
		return v.appendPart(out, k|compressed, owner, smaller)
	}
	return v.appendPart(out, k, owner, plain)
}

func (v *Vault) appendPart(out []byte, k kind, owner string, content []byte) []byte {
	header := binary.BigEndian.AppendUint16([]byte{byte(k)}, v.sealingID)
	var nonce [chacha20poly1305.NonceSizeX]byte
	_, _ = rand.Read(nonce[:]) // it never fails
	out = append(append(slices.Grow(out, overhead+len(content)), header...), nonce[:]...)
	return v.ciphers[v.sealingID].Seal(out, nonce[:], content, append(header, owner...))
}

// Open returns the payload that Seal was given, or ErrUnreadable.
func (v *Vault) Open(owner string, sealed []byte) ([]byte, error) {
	if !hasHead(sealed) {
		return v.appendOpened(nil, whole, owner, sealed)
	}
	start, err := v.OpenStart(owner, sealed)
	if err != nil {
		return nil, err
	}
	return v.appendOpened(start, tail, owner, sealed[overhead+headBytes:])
}

// OpenStart returns a payload's first KiB or more, from the first StartBytes of what Seal returned.
func (v *Vault) OpenStart(owner string, sealed []byte) ([]byte, error) {
	if !hasHead(sealed) {
		return v.Open(owner, sealed)
	}
	return v.appendOpened(nil, head, owner, sealed[:overhead+headBytes])
}

func hasHead(sealed []byte) bool { return len(sealed) >= overhead+headBytes && kind(sealed[0]) == head }

func (v *Vault) appendOpened(out []byte, want kind, owner string, part []byte) ([]byte, error) {
	if len(part) < overhead || kind(part[0])&^compressed != want {
		return nil, ErrUnreadable
	}
	aead := v.ciphers[binary.BigEndian.Uint16(part[1:])]
	if aead == nil {
		return nil, ErrUnreadable
	}
	header, rest := part[:headerBytes:headerBytes], part[headerBytes:]
	content, err := aead.Open(nil, rest[:aead.NonceSize()], rest[aead.NonceSize():], append(header, owner...))
	if err != nil {
		return nil, ErrUnreadable
	}
	if kind(part[0])&compressed == 0 {
		return append(out, content...), nil
	}
	if out, err = decoder.DecodeAll(content, out); err != nil {
		return nil, ErrUnreadable
	}
	return out, nil
}
