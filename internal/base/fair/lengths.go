package fair

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// An account is slow while its work takes longer than slowWork on average.
	slowWork = 3 * time.Millisecond
	// One piece of work counts as longestWork at most, and as one in averagedOver.
	// So a single stall of the process makes no account slow.
	longestWork  = 32 * time.Millisecond
	averagedOver = 16
	// An account that has been forgotten counts as quick.
	rememberedAccounts = 10_000
)

// lengths has the moving average of each account's work.
var lengths, _ = lru.New[string, time.Duration](rememberedAccounts) // it fails only for a size of zero

// noteLength may lose one of two lengths that come at once, which an average can bear.
func noteLength(account string, took time.Duration) {
	average, _ := lengths.Peek(account)
	lengths.Add(account, average+(min(took, longestWork)-average)/averagedOver)
}

func isSlow(account string) bool {
	average, _ := lengths.Peek(account)
	return average > slowWork
}
