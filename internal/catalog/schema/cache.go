package schema

import (
	"crypto/sha256"
	"sync"
)

// Digest is the SHA-256 of a schema's text.
type Digest = [sha256.Size]byte

const maxCachedBytes = 32 << 20

// cache is global because a schema's text decides all that is in it.
var cache = struct {
	sync.RWMutex
	schemas map[Digest]*Schema
	bytes   int
}{schemas: map[Digest]*Schema{}}

// Cached returns the schema with that digest, if Load still has it. Otherwise it returns nil.
func Cached(digest Digest) *Schema {
	cache.RLock()
	defer cache.RUnlock()
	return cache.schemas[digest]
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
	cache.Lock()
	defer cache.Unlock()
	if cache.schemas[digest] == nil {
		cache.bytes += s.footprint()
	}
	for other, evicted := range cache.schemas { // in random order
		if cache.bytes <= maxCachedBytes {
			break
		}
		cache.bytes -= evicted.footprint()
		delete(cache.schemas, other)
	}
	cache.schemas[digest] = s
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
