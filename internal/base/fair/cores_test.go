package fair

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// onCores runs a test as on a machine with so many cores. Its work lasts until the test ends.
func onCores(t *testing.T, cores int, test func(t *testing.T, start func(account string, bytes int) *atomic.Bool)) {
	quick, slow := quickCores, slowCores
	quickCores, slowCores = New(Limits{Capacity: cores + 1}), New(Limits{Capacity: cores})
	defer func() { quickCores, slowCores = quick, slow }()
	lengths.Purge()
	synctest.Test(t, func(t *testing.T) {
		test(t, func(account string, bytes int) *atomic.Bool {
			running := new(atomic.Bool)
			go Decode(t.Context(), account, bytes, func() error { //nolint:errcheck // it fails only once the test has ended
				running.Store(true)
				<-t.Context().Done()
				return nil
			})
			synctest.Wait()
			return running
		})
	})
}

func makeSlow(account string) {
	noteLength(account, time.Second)
	noteLength(account, time.Second)
}

func TestDecodingIsBoundedByBytesHoweverManyCoresThereAre(t *testing.T) {
	onCores(t, 32, func(t *testing.T, start func(string, int) *atomic.Bool) {
		running := 0
		for n := range 40 {
			if start(fmt.Sprint(n), decodedBytes/4).Load() {
				running++
			}
		}
		if running != 4 {
			t.Errorf("%d run at once that each take a quarter of the memory", running)
		}
		if !start("quiet", smallBytes).Load() {
			t.Error("small work waits for the memory of large work")
		}
	})
}

func TestQuickWorkDoesNotWaitForSlowAccounts(t *testing.T) {
	onCores(t, 2, func(t *testing.T, start func(string, int) *atomic.Bool) {
		for n := range 10 {
			account := fmt.Sprint(n)
			makeSlow(account)
			if running := start(account, 1).Load(); running != (n < 2) {
				t.Errorf("on two cores, slow account %d is running: %t", n, running)
			}
		}
		noteLength("quiet", time.Minute) // one stall
		if !start("quiet", 1).Load() {
			t.Error("quick work waits")
		}
	})
}

func TestBurstLeavesTheQuickQueueOnceItProvesSlow(t *testing.T) {
	onCores(t, 2, func(t *testing.T, start func(string, int) *atomic.Bool) {
		first := ask(t.Context(), quickCores, "burst", 1)
		for range 5 {
			start("burst", 1)
		}
		wantUsage(t, quickCores, "burst", 1, 5)
		makeSlow("burst")
		first.Release()
		wantUsage(t, quickCores, "burst", 0, 0)
		wantUsage(t, slowCores, "burst", 1, 4)

		for range averagedOver {
			noteLength("burst", 0)
		}
		if isSlow("burst") {
			t.Error("the account is still slow after its work has become quick")
		}
	})
}
