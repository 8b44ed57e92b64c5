package fair

import (
	"context"
	"fmt"
)

const (
	decodedBytes = 64 << 20
	// Work that needs up to smallBytes is bounded well enough by the cores, and so never waits for large work's memory.
	smallBytes = 256 << 10
)

// decoded is the memory of all the payloads that are decoded or indexed at one time.
var decoded = New(Limits{Capacity: decodedBytes})

// Decode is Compute for work that takes memory while it runs, so that more cores do not mean more memory.
func Decode(ctx context.Context, account string, bytes int, work func() error) error {
	if bytes > smallBytes {
		// The memory comes first, because a place at the cores must not be held while waiting.
		memory, err := decoded.Acquire(ctx, account, bytes)
		if err != nil {
			return fmt.Errorf("waiting for memory: %w", err)
		}
		defer memory.Release()
	}
	return Compute(ctx, account, work)
}
