// Package metadata checks the map of strings that an operator may keep with an account or an endpoint.
package metadata

import (
	"encoding/json"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

const (
	maxEntries    = 50
	maxKeyBytes   = 64
	maxValueBytes = 512
	// Metadata of up to smallBytes in all may have any shape, as in Svix.
	smallBytes = 4096
)

// Encode checks metadata and encodes it, with nothing trimmed. Nil stays nil.
func Encode(typed map[string]string) (*string, error) {
	if typed == nil {
		return nil, nil
	}
	size := 0
	for key, value := range typed {
		size += len(key) + len(value)
	}
	large := size > smallBytes
	if large && len(typed) > maxEntries {
		return nil, fault.Invalid("metadata", "has %d entries; the limit is %d", len(typed), maxEntries)
	}
	for key, value := range typed {
		switch {
		case key == "" || large && len(key) > maxKeyBytes:
			return nil, fault.Invalid("metadata", "the key %.64q must have 1 to %d bytes", key, maxKeyBytes)
		case large && len(value) > maxValueBytes:
			return nil, fault.Invalid("metadata", "the value of %q has %d bytes; the limit is %d, or %d for all the metadata together", key, len(value), maxValueBytes, smallBytes)
		case !input.Storable(key) || !input.Storable(value):
			return nil, fault.Invalid("metadata", "%q must be UTF-8 text without NUL characters", key)
		}
	}
	encoded, err := json.Marshal(typed)
	return new(string(encoded)), err
}

// Decode reads what Encode made.
func Decode(stored []byte) (metadata map[string]string) {
	_ = json.Unmarshal(stored, &metadata) // nil stays nil
	return metadata
}
