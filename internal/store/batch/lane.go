package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	commitTimeout = 10 * time.Second
	// With fewer callers than this, nobody waits for a group to fill.
	minToLinger = 8
	maxLinger   = 10 * time.Millisecond
)

// lane runs one group at a time, in the order of arrival.
type lane[T any] struct {
	commit func(context.Context, []T) error
	// turns, unless nil, limits how many lanes commit at once.
	turns chan struct{}
	// rests, unless nil, reports whether the lane pauses after a group.
	rests func([]member[T]) bool

	mu      sync.Mutex
	waiting []member[T]
	running bool
	// filled, unless nil, is closed when wanted members are waiting.
	filled chan struct{}
	wanted int
}

type member[T any] struct {
	item T
	cost int
	done chan error
}

func (l *lane[T]) do(item T, cost int) error {
	m := member[T]{item, cost, make(chan error, 1)}
	l.mu.Lock()
	l.waiting = append(l.waiting, m)
	if !l.running {
		l.running = true
		go l.drain()
	} else if l.filled != nil && len(l.waiting) >= l.wanted {
		close(l.filled)
		l.filled = nil
	}
	l.mu.Unlock()
	return <-m.done
}

func (l *lane[T]) drain() {
	for group := l.take(); len(group) > 0; group = l.take() {
		began := time.Now()
		err := l.try(group)
		filled, rests := l.expect(len(group)), l.rests != nil && l.rests(group)
		l.answer(group, err)
		if rests {
			time.Sleep(min(time.Since(began), maxRest))
		} else if filled != nil && err == nil {
			select {
			case <-filled:
			case <-time.After(min(2*time.Since(began), maxLinger)):
			}
		}
	}
}

// expect returns a channel that is closed when nearly all of the callers about
// to be answered are back, or nil if they are not worth waiting for. Without
// that wait, steady callers split into two groups that alternate, and pay for
// twice the transactions.
func (l *lane[T]) expect(answered int) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.filled, l.wanted = nil, len(l.waiting)+answered-answered/32
	if l.wanted >= minToLinger && l.wanted <= MaxCost && l.waitingCost() < MaxCost {
		l.filled = make(chan struct{})
	}
	return l.filled
}

func (l *lane[T]) waitingCost() (cost int) {
	for _, m := range l.waiting {
		cost += m.cost
	}
	return cost
}

func (l *lane[T]) take() []member[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for cost := 0; n < len(l.waiting) && cost < MaxCost; n++ {
		cost += l.waiting[n].cost
	}
	group := l.waiting[:n]
	if l.waiting = l.waiting[n:]; len(l.waiting) == 0 {
		l.waiting = nil
	}
	l.running = n > 0
	return group
}

func (l *lane[T]) takeAll() []member[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.waiting
	l.waiting = nil
	return all
}

func (l *lane[T]) try(group []member[T]) error {
	items := make([]T, len(group))
	for i, m := range group {
		items[i] = m.item
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	if l.turns != nil {
		select {
		case l.turns <- struct{}{}:
			defer func() { <-l.turns }()
		case <-ctx.Done():
			return fmt.Errorf("waiting for a turn to commit: %w", ctx.Err())
		}
	}
	return loop.Guard(func() error { return l.commit(ctx, items) })
}

// answer tries each member of a refused group alone, so that one bad member
// fails by itself. After a lost connection the commit may have gone through,
// so that group is not tried again here.
func (l *lane[T]) answer(group []member[T], err error) {
	alone := err != nil && len(group) > 1 && !store.Unavailable(err)
	if errors.Is(err, context.DeadlineExceeded) {
		group = append(slices.Clip(group), l.takeAll()...) // the waiting groups would only time out too, one by one
	}
	for i, m := range group {
		if alone {
			l.answer(group[i:i+1], l.try(group[i:i+1]))
		} else {
			m.done <- err
		}
	}
}
