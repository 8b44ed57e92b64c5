package worker

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxCached = 50_000

// cache remembers values that never change in Postgres. The zero value is empty.
type cache[K comparable, V any] struct {
	made   sync.Once
	values *lru.Cache[K, V]
}

// get returns the values of the keys that exist. It calls read at most once, for
// those that it lacks.
func (c *cache[K, V]) get(keys []K, read func(missing []K) (map[K]V, error)) (map[K]V, error) {
	c.made.Do(func() { c.values, _ = lru.New[K, V](maxCached) }) // it fails only for a size of zero
	found := map[K]V{}
	var missing []K
	for _, key := range keys {
		if value, known := c.values.Get(key); known {
			found[key] = value
		} else {
			missing = append(missing, key)
		}
	}
	if len(missing) == 0 {
		return found, nil
	}
	fresh, err := read(missing)
	for key, value := range fresh {
		found[key] = value
		c.values.Add(key, value)
	}
	return found, err
}
