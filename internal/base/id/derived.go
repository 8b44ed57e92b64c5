package id

import (
	"bytes"
	"crypto/sha256"
	"time"

	"github.com/oklog/ulid/v2"
)

// Derived returns the same id whenever it is given the same time and source.
func (k Kind) Derived(at time.Time, source string) string {
	digest := sha256.Sum256([]byte(source))
	milliseconds := min(uint64(max(at.UnixMilli(), 0)), ulid.MaxTime())
	return string(k) + ulid.MustNew(milliseconds, bytes.NewReader(digest[:])).String()
}
