package schema

import (
	"crypto/sha256"
	"math"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Digest is the SHA-256 of a schema's text.
type Digest = [sha256.Size]byte

const maxCachedBytes = 32 << 20

// The cache is global because a schema's text decides all that is in it. Its bytes bound it, and not its length.
var (
	cachedBytes atomic.Int64
	cache, _    = lru.NewWithEvict(math.MaxInt, func(_ Digest, s *Schema) { cachedBytes.Add(-int64(s.footprint())) })
)

// Cached returns the schema with that digest, if Load still has it. Otherwise it returns nil.
func Cached(digest Digest) *Schema {
	s, _ := cache.Get(digest)
	return s
}

// Load is Compile with a cache.
func Load(text []byte) (*Schema, error) {
	digest := sha256.Sum256(text)
	if s := Cached(digest); s != nil {
		return s, nil
	}
	s, err := Compile(text)
	if err != nil {
		return nil, err
	}
	if known, _ := cache.ContainsOrAdd(digest, s); !known {
		cachedBytes.Add(int64(s.footprint()))
	}
	for cachedBytes.Load() > maxCachedBytes && cache.Len() > 1 {
		cache.RemoveOldest()
	}
	return s, nil
}

// footprint estimates the memory that a schema holds.
func (s *Schema) footprint() int {
	bytes := 2*len(s.text) + 1024*len(s.parts) + 64*s.patterns.instructions()
	for pointer := range s.outline {
		bytes += 128 + len(pointer)
	}
	return bytes
}
