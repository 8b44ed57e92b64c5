package batch

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// behind queues the items 1 to n, in order, while item 0 is being committed. It
// returns the groups that were committed after that, and each item's answer.
func behind(t *testing.T, n, size int, commit func([]int) error) (groups [][]int, errs []error) {
	errs = make([]error, n+1)
	synctest.Test(t, func(*testing.T) {
		queued := make(chan struct{})
		c := New(func(_ context.Context, items []int) error {
			<-queued
			groups = append(groups, items)
			return commit(items)
		})
		for i := range errs {
			go func() { errs[i] = c.shared.do(i, size) }()
			synctest.Wait()
		}
		close(queued)
		synctest.Wait()
	})
	return groups[1:], errs[1:]
}

func failOn(item int, err error) func([]int) error {
	return func(items []int) error {
		if slices.Contains(items, item) {
			return err
		}
		return nil
	}
}

func TestWhatArrivesDuringACommitIsTheNextGroupUpToTheLimits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		items, size int
		want        []int
	}{
		{5, 1, []int{5}},
		{MaxCost + 1, 1, []int{MaxCost, 1}},
		{5, MaxCost / 2, []int{2, 2, 1}},
		{2, MaxCost + 1, []int{1, 1}},
	} {
		groups, errs := behind(t, c.items, c.size, func([]int) error { return nil })
		var sizes []int
		for _, group := range groups {
			sizes = append(sizes, len(group))
		}
		if !slices.Equal(sizes, c.want) || !slices.IsSorted(slices.Concat(groups...)) || errors.Join(errs...) != nil {
			t.Errorf("%+v: got groups of %v, and %v", c, sizes, errors.Join(errs...))
		}
	}
}

func TestBadMemberFailsAlone(t *testing.T) {
	t.Parallel()
	bad := errors.New("refused")
	groups, errs := behind(t, 3, 1, failOn(2, bad))
	if !reflect.DeepEqual(groups, [][]int{{1, 2, 3}, {1}, {2}, {3}}) || !slices.Equal(errs, []error{nil, bad, nil}) {
		t.Errorf("the groups were %v, and the answers %v", groups, errs)
	}
}

func TestGroupThatMayHaveCommittedIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	cut := io.ErrUnexpectedEOF
	groups, errs := behind(t, 3, 1, failOn(2, cut))
	if len(groups) != 1 || !slices.Equal(errs, []error{cut, cut, cut}) {
		t.Errorf("the groups were %v, and the answers %v", groups, errs)
	}
}

// steady has callers come back a moment after each answer, on a simulated clock
// where a commit takes 2 ms. It returns each group's size, and the time in all.
func steady(t *testing.T, callers, rounds int) (sizes []int, took time.Duration) {
	synctest.Test(t, func(*testing.T) {
		c := New(func(_ context.Context, items []int) error {
			time.Sleep(2 * time.Millisecond)
			sizes = append(sizes, len(items))
			return nil
		})
		var all sync.WaitGroup
		began := time.Now()
		for i := range callers {
			all.Go(func() {
				for range rounds {
					time.Sleep(time.Duration(i+1) * time.Microsecond)
					if err := c.Do(i, "acme", 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		took = time.Since(began)
		time.Sleep(maxLinger)
	})
	return sizes, took
}

func TestACrowdOfSteadyCallersSharesOneGroupAndNobodyWaitsForOneWhoLeft(t *testing.T) {
	t.Parallel()
	sizes, took := steady(t, 16, 4)
	if want := []int{1, 16, 16, 16, 15}; !slices.Equal(sizes, want) {
		t.Errorf("groups of %v, want %v", sizes, want)
	}
	// Five commits, and one wait of two commits' length for the first caller.
	if took.Truncate(time.Millisecond) != 14*time.Millisecond {
		t.Errorf("that took %s on the simulated clock, want 14 ms", took)
	}
}

func TestAFewCallersNeverWaitForAGroupToFill(t *testing.T) {
	t.Parallel()
	sizes, took := steady(t, minToLinger-1, 4)
	if want := time.Duration(len(sizes)) * 2 * time.Millisecond; took.Truncate(time.Millisecond) != want {
		t.Errorf("groups of %v took %s on the simulated clock, want %s", sizes, took, want)
	}
}

func TestPanicFailsOnlyTheMemberThatCausesIt(t *testing.T) {
	c := New(func(_ context.Context, items []int) error {
		if slices.Contains(items, 7) {
			panic("a bug")
		}
		return nil
	})
	var all sync.WaitGroup
	for item := range 20 {
		all.Go(func() {
			err := c.Do(item, "acme", 1)
			if failed := err != nil && strings.Contains(err.Error(), "panic: a bug"); failed != (item == 7) || !failed && err != nil {
				t.Errorf("item %d got %v", item, err)
			}
		})
	}
	all.Wait()
}

func TestHeavyAccountsTakeTurnsAndNeverHoldUpALightOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var started []string
		release := make(chan struct{})
		c := New(func(_ context.Context, accounts []string) error {
			mu.Lock()
			started = append(started, strings.Join(accounts, ""))
			mu.Unlock()
			if accounts[0] != "light" {
				<-release
			}
			return nil
		})
		for _, account := range []string{"a", "b", "a", "a", "c"} {
			go func() { _ = c.Do(account, account, MaxCost) }()
			synctest.Wait()
		}
		if err := c.Do("light", "light", 1); err != nil {
			t.Error(err)
		}
		for range 5 {
			release <- struct{}{}
			synctest.Wait()
		}
		if want := []string{"a", "b", "light", "c", "a", "a"}; !slices.Equal(started, want) {
			t.Errorf("the groups began as %v, want %v", started, want)
		}
		time.Sleep(3 * cooldown)
		synctest.Wait()
		if len(c.accounts) > 0 {
			t.Errorf("it still keeps %d idle accounts", len(c.accounts))
		}
	})
}

func TestBulkyAccountTakesHalfOfTheTimeOnlyWhileAnotherIsCommitting(t *testing.T) {
	for name, c := range map[string]struct {
		before string
		size   int
		want   time.Duration
	}{
		"bulky, beside another":   {"other", bulkyBytes, 50 * time.Millisecond},
		"bulky, alone":            {"acme", bulkyBytes, 30 * time.Millisecond},
		"smaller, beside another": {"other", bulkyBytes - 1, 30 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			committer := New(func(context.Context, []int) error {
				time.Sleep(10 * time.Millisecond)
				return nil
			})
			committer.Bytes = func(size int) int { return size }
			err := committer.Do(1, c.before, 1)
			began := time.Now()
			for range 3 {
				err = errors.Join(err, committer.Do(c.size, "acme", MaxCost))
			}
			if took := time.Since(began); took != c.want || err != nil {
				t.Errorf("%s: three commits took %s on the simulated clock, want %s (%v)", name, took, c.want, err)
			}
			time.Sleep(3 * cooldown)
		})
	}
}
