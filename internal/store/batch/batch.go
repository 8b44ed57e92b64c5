// Package batch commits the work of many goroutines in one transaction. A group
// is whatever arrived during the commit before it, so an idle system adds no
// delay. A busy one waits a moment for its group to fill, and shares its fsyncs.
//
// Accounts with little work share one lane of groups. An account with much work
// gets a lane of its own, which runs beside the shared one and never delays it.
package batch

import (
	"context"
	"sync"
	"time"
)

// Work is measured in rows: a cost of 1 is about one row written.
const (
	// MaxCost ends a group. Its last member may take it past that.
	MaxCost = 512
	// Heavy is the cost, waiting or being committed, at which an account leaves
	// the shared lane. A member of this cost shares no group with another account.
	Heavy = 64
)

const (
	// An account keeps its own lane for this long after it was last heavy.
	cooldown = time.Second
	// ownLanesAtOnce bounds the connections that heavy accounts hold. They take turns.
	ownLanesAtOnce = 2
	bytesPerRow    = 4 << 10
	// A group with this many bytes of payload is felt by everybody who waits for the same disk.
	bulkyBytes = 768 << 10
	maxRest    = time.Second
)

// CostOfBytes is the cost of reading or writing a payload, apart from its row.
func CostOfBytes(n int) int { return n / bytesPerRow }

// Committer forms groups and commits them, several at once.
type Committer[T any] struct {
	// Bytes, if it is set before the first Do, gives the size of an item's payloads. After a bulky
	// group, an account's own lane then rests for as long as the commit took, if the shared lane is in use.
	Bytes func(T) int

	shared *lane[T]
	turns  chan struct{}

	mu       sync.Mutex
	accounts map[string]*load[T]
	// sharedBy is the last account to have joined the shared lane, at sharedAt.
	sharedBy string
	sharedAt time.Time
}

// load is one account's work in a Committer.
type load[T any] struct {
	cost int
	// own is nil while the account is in the shared lane.
	own     *lane[T]
	heavyAt time.Time
}

// New returns a Committer that hands each group to commit, which must apply
// all of it or none, and must be safe for concurrent use. An item of a group
// that failed may be handed over again. A panic in commit counts as an error.
func New[T any](commit func(context.Context, []T) error) *Committer[T] {
	return &Committer[T]{shared: &lane[T]{commit: commit}, turns: make(chan struct{}, ownLanesAtOnce), accounts: map[string]*load[T]{}}
}

// Do returns once an account's item, which costs 1 or more, is committed or has
// failed. It takes no context: a caller who leaves must not cancel the others' commit.
func (c *Committer[T]) Do(item T, account string, cost int) error {
	defer c.leave(account, cost)
	return c.enter(account, cost).do(item, cost)
}

// Isolate gives an account its own lane for a while, as if it had been heavy. It
// is for a commit that finds the account to cost more than its members said.
func (c *Committer[T]) Isolate(account string) {
	c.enter(account, Heavy)
	c.leave(account, Heavy)
}

func (c *Committer[T]) enter(account string, cost int) *lane[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.accounts[account]
	if l == nil {
		l = &load[T]{}
		c.accounts[account] = l
	}
	if l.cost += cost; l.cost >= Heavy {
		l.heavyAt = time.Now()
		if l.own == nil {
			l.own = &lane[T]{commit: c.shared.commit, turns: c.turns, rests: func(group []member[T]) bool { return c.mustRest(account, group) }}
			time.AfterFunc(cooldown, func() { c.cool(account) })
		}
	}
	if l.own != nil {
		return l.own
	}
	c.sharedBy, c.sharedAt = account, time.Now()
	return c.shared
}

func (c *Committer[T]) mustRest(account string, group []member[T]) bool {
	if c.Bytes == nil {
		return false
	}
	size := 0
	for _, m := range group {
		size += c.Bytes(m.item)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return size >= bulkyBytes && c.sharedBy != account && time.Since(c.sharedAt) < cooldown
}

func (c *Committer[T]) leave(account string, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.accounts[account]
	if l.cost -= cost; l.cost == 0 && l.own == nil {
		delete(c.accounts, account)
	}
}

// cool returns an account to the shared lane, unless it has been heavy lately.
func (c *Committer[T]) cool(account string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.accounts[account]
	if l.cost >= Heavy || time.Since(l.heavyAt) < cooldown {
		time.AfterFunc(cooldown, func() { c.cool(account) })
		return
	}
	l.own = nil
	if l.cost == 0 {
		delete(c.accounts, account)
	}
}
