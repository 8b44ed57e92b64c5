package fair

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/seed"
)

// ask starts an Acquire, and returns once it has been served or is waiting.
func ask(ctx context.Context, s *Semaphore, account string, weight int) *Grant {
	grant := new(Grant)
	go func() { *grant, _ = s.Acquire(ctx, account, weight) }()
	synctest.Wait()
	return grant
}

func wantUsage(t *testing.T, s *Semaphore, account string, held, waiting int) {
	t.Helper()
	synctest.Wait()
	if h, w := s.Usage(account); h != held || w != waiting {
		t.Errorf("%s holds %d with %d waiting, want %d with %d", account, h, w, held, waiting)
	}
}

func TestEachBusyAccountTakesHalfOfWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 16})
		for i, want := range []int{8, 4, 2, 1, 1, 0} {
			for range 20 {
				ask(t.Context(), s, fmt.Sprint(i), 1)
			}
			wantUsage(t, s, fmt.Sprint(i), want, 20-want)
		}
	})
}

func TestAccountsTakeTurnsAndEachKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 1})
		first := ask(t.Context(), s, "a", 1)
		var order []string
		for _, caller := range []string{"a1", "a2", "a3", "b1", "b2", "c1"} {
			go func() {
				grant, _ := s.Acquire(t.Context(), caller[:1], 1)
				order = append(order, caller)
				grant.Release()
			}()
			synctest.Wait()
		}
		first.Release()
		synctest.Wait()
		if want := []string{"a1", "b1", "c1", "a2", "b2", "a3"}; !slices.Equal(order, want) {
			t.Errorf("served %v, want %v", order, want)
		}
	})
}

func TestWeightAboveTheShareRunsAloneInItsAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 10})
		small := ask(t.Context(), s, "a", 1)
		ask(t.Context(), s, "a", 1000)
		ask(t.Context(), s, "a", 1)
		wantUsage(t, s, "a", 1, 2)
		small.Release()
		wantUsage(t, s, "a", 5, 1)
		ask(t.Context(), s, "b", 1000)
		wantUsage(t, s, "b", 5, 0)
	})
}

func TestBusyAccountsMakeRoomForALargeNewcomer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 20})
		a := ask(t.Context(), s, "a", 10)
		ask(t.Context(), s, "b", 1)
		ask(t.Context(), s, "large", 10)
		ask(t.Context(), s, "b", 1)
		wantUsage(t, s, "b", 1, 1)
		ask(t.Context(), s, "small", 1)
		wantUsage(t, s, "small", 1, 0)
		a.Release()
		wantUsage(t, s, "large", 10, 0)
	})
}

func TestCancelledCallerLeavesTheQueueAndUnblocksTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 10})
		ask(t.Context(), s, "a", 1)
		ctx, cancel := context.WithCancel(t.Context())
		ask(ctx, s, "a", 5)
		ask(t.Context(), s, "a", 1)
		wantUsage(t, s, "a", 1, 2)
		cancel()
		wantUsage(t, s, "a", 2, 0)
	})
}

func TestFullQueueRefusesOnlyThoseWhoWouldWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 10, MaxWaiting: 3, MaxWaitingPerAccount: 2})
		for _, account := range []string{"a", "a", "a", "b", "b"} {
			ask(t.Context(), s, account, 4)
		}
		for account, want := range map[string]error{"a": ErrAccountQueueFull, "b": ErrQueueFull, "c": nil} {
			if _, err := s.Acquire(t.Context(), account, 1); !errors.Is(err, want) {
				t.Errorf("%s got %v, want %v", account, err, want)
			}
		}
	})
}

func TestCallerWhoWaitsTooLongIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 1, MaxWait: time.Minute})
		ask(t.Context(), s, "a", 1)
		if _, err := s.Acquire(t.Context(), "b", 1); !errors.Is(err, ErrWaitedTooLong) {
			t.Errorf("got %v", err)
		}
		wantUsage(t, s, "b", 0, 0)
	})
}

func TestGrantThatOutgrowsTheShareHoldsUpOnlyItsAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Limits{Capacity: 10})
		grown := ask(t.Context(), s, "a", 1)
		grown.Resize(100)
		ask(t.Context(), s, "a", 1)
		wantUsage(t, s, "a", 100, 1)
		other := ask(t.Context(), s, "b", 5)
		wantUsage(t, s, "b", 5, 0)
		other.Release()
		grown.Resize(2)
		wantUsage(t, s, "a", 3, 0)
	})
}

func TestCapacityHoldsUnderConcurrentUseAndAllOfItComesBack(t *testing.T) {
	const capacity = 12
	s := New(Limits{Capacity: capacity, MaxWaitingPerAccount: 5})
	var held atomic.Int64
	var callers sync.WaitGroup
	runSeed := seed.Read(t)
	for i := range uint64(32) {
		random := rand.New(rand.NewPCG(runSeed, i))
		callers.Go(func() {
			for range 300 {
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(4) == 0 {
					go cancel()
				}
				weight := 1 + random.IntN(capacity/2)
				if grant, err := s.Acquire(ctx, fmt.Sprint(i%5), weight); err == nil {
					if now := held.Add(int64(weight)); now > capacity {
						t.Errorf("%d are held", now)
					}
					held.Add(-int64(weight))
					grant.Release()
					grant.Release()
				}
				cancel()
			}
		})
	}
	if callers.Wait(); s.free != capacity || len(s.accounts)+len(s.queue)+s.waiting != 0 {
		t.Errorf("%d are free, with %d accounts and %d waiting", s.free, len(s.accounts), s.waiting)
	}
}
