package vault_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/vault"
)

var first, second = vault.Key{ID: 1, Secret: bytes.Repeat([]byte{1}, 32)}, vault.Key{ID: 300, Secret: bytes.Repeat([]byte{2}, 32)}

func sealingWith(t *testing.T, key vault.Key, keys ...vault.Key) *vault.Vault {
	v, err := vault.New(keys, key.ID)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// payloads has sizes on both sides of each limit, as text that compresses and as noise that does not.
func payloads() (all [][]byte) {
	for _, size := range []int{1, 1023, 1024, 1025, 16 << 10, 16<<10 + 1, 1 << 20} {
		noise := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		all = append(all, noise, bytes.Repeat([]byte(`{"iban":"DE02"}`), size)[:size])
	}
	return all
}

func TestAPayloadOpensByteForByteAndItsStartFromTheFirstBytesAlone(t *testing.T) {
	v := sealingWith(t, first, first)
	for _, payload := range payloads() {
		sealed := v.Seal("evt_1", payload)
		if got, err := v.Open("evt_1", sealed); err != nil || !bytes.Equal(got, payload) {
			t.Errorf("%d bytes came back as %d: %v", len(payload), len(got), err)
		}
		start, err := v.OpenStart("evt_1", sealed[:min(len(sealed), vault.StartBytes)])
		if err != nil || !bytes.HasPrefix(payload, start) || len(start) < min(len(payload), 1024) {
			t.Errorf("the start of %d bytes has %d: %v", len(payload), len(start), err)
		}
		if compresses := payload[0] == '{' && len(payload) > 1; len(sealed) > len(payload)+86 || compresses && len(sealed) > len(payload)/4 {
			t.Errorf("%d bytes take %d", len(payload), len(sealed))
		}
	}
}

func TestAValueThatIsChangedCutOrMovedDoesNotOpen(t *testing.T) {
	v := sealingWith(t, first, first)
	for _, payload := range payloads() {
		sealed := v.Seal("evt_1", payload)
		spoiled := [][]byte{nil, payload, append(slices.Clone(sealed), 0), v.Seal("evt_2", payload), sealingWith(t, second, second).Seal("evt_1", payload)}
		for _, at := range []int{0, 1, 2, 3, 30, 1066, 1067, 1068, len(sealed) - 1} {
			if at < len(sealed) {
				flipped := slices.Clone(sealed)
				flipped[at] ^= 0x80
				spoiled = append(spoiled, flipped, sealed[:at], sealed[at+1:])
			}
		}
		for i, value := range spoiled {
			if got, err := v.Open("evt_1", value); !errors.Is(err, vault.ErrUnreadable) || got != nil {
				t.Errorf("case %d of %d bytes gave %d bytes: %v", i, len(payload), len(got), err)
			}
		}
	}
}

func TestAQuoteOpensForItsEventAloneAndPlainTextPassesThrough(t *testing.T) {
	v := sealingWith(t, first, first)
	text := "\x00\xff" + strings.Repeat("é", 511)
	sealed := v.SealQuote("evt_1", text)
	if len(sealed) != 1431 { // the limit in the table attempts
		t.Errorf("1,024 bytes take %d", len(sealed))
	}
	for stored, want := range map[string]string{
		sealed: text, v.SealStoredQuote("evt_1", sealed): text, v.SealStoredQuote("evt_1", "plain"): "plain", v.SealQuote("evt_1", sealed): sealed,
		"[erased]": "[erased]", "": "", v.SealQuote("evt_2", text): vault.UnreadableQuote, sealed[:100]: vault.UnreadableQuote,
	} {
		if got := v.OpenQuote("evt_1", stored); got != want {
			t.Errorf("%.20q opens as %.20q, want %.20q", stored, got, want)
		}
	}
}

func TestPayloadsAndDigestsOutlastAChangeOfKey(t *testing.T) {
	before, after := sealingWith(t, first, first), sealingWith(t, second, first, second)
	if got, err := after.Open("evt_1", before.Seal("evt_1", []byte("1"))); err != nil || string(got) != "1" {
		t.Errorf("got %q: %v", got, err)
	}
	one, other := sha256.Sum256([]byte("1")), sha256.Sum256([]byte("2"))
	stored := before.SealDigest("key", one[:])
	if !after.SameDigest("key", stored, one[:]) || !after.SameDigest("key", one[:], stored) || after.SameDigest("key", stored, other[:]) {
		t.Error("a repeat is not told from another request")
	}
	if bytes.Contains(one[:], stored) || bytes.Equal(stored, before.SealDigest("another key", one[:])) {
		t.Error("the stored digest shows which payloads are equal")
	}
}
