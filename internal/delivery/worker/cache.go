package worker

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxCached = 50_000

// cache remembers values, so that Postgres is asked for each once. The zero value is empty.
type cache[K comparable, V any] struct {
	made   sync.Once
	values *lru.Cache[K, V]
}

// get returns the values of the keys that exist. It calls read at most once, for
// those that it lacks.
func (c *cache[K, V]) get(keys []K, read func(missing []K) (map[K]V, error)) (map[K]V, error) {
	found := map[K]V{}
	var missing []K
	for _, key := range keys {
		if value, known := c.all().Get(key); known {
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
		if earlier, raced, _ := c.all().PeekOrAdd(key, value); raced {
			value = earlier
		}
		found[key] = value
	}
	return found, err
}

// peek returns a value that it has.
func (c *cache[K, V]) peek(key K) (value V, known bool) { return c.all().Peek(key) }

func (c *cache[K, V]) all() *lru.Cache[K, V] {
	c.made.Do(func() { c.values, _ = lru.New[K, V](maxCached) }) // it fails only for a size of zero
	return c.values
}
