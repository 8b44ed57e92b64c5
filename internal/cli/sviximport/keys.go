package sviximport

import (
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// Keys holds Ed25519 private keys by their public keys. Svix's API gives out only the public one.
type Keys map[string]string

// ParseKeys reads one private key from each line that is not blank.
func ParseKeys(text string) (Keys, error) {
	keys := Keys{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		secret, err := signature.ParseSecret(line)
		if !signature.IsKey(line) {
			return nil, fmt.Errorf("line %d does not begin with whsk_", i+1)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		keys[signature.PublicKey(secret)] = line
	}
	return keys, nil
}
