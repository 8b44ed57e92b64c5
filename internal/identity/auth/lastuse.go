package auth

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

const (
	flushUsesAfter   = time.Second
	flushUsesTimeout = 10 * time.Second
)

// lastUses records when keys were used, away from their requests. A key is noted only if its
// stored use is over a minute old, so each costs about one write a minute, however busy it is.
type lastUses struct {
	db *store.DB

	mu sync.Mutex
	// noted is nil unless a flush is due.
	noted map[string]bool
}

func (u *lastUses) note(keyID string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.noted == nil {
		u.noted = map[string]bool{}
		time.AfterFunc(flushUsesAfter, u.flush)
	}
	u.noted[keyID] = true
}

func (u *lastUses) flush() {
	u.mu.Lock()
	ids := slices.Collect(maps.Keys(u.noted))
	u.noted = nil
	u.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), flushUsesTimeout)
	defer cancel()
	_ = u.db.MarkKeysUsed(ctx, ids) // if it fails, each key's next request notes it again
}
