package publish

import (
	"context"
	"sync"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// Member is one publish of a group, and then its answer.
type Member struct {
	Account string
	Event   Event
	Receipt Receipt
	Err     error
}

// PublishTogether commits the members as one group, in order. Each must pass
// the checks that come before the database. One that the group leaves over
// is tried again as any publish is.
func (p *Publisher) PublishTogether(ctx context.Context, op auth.Operator, members ...*Member) {
	arrived, committed := make(chan []*request), make(chan error)
	var group [][]*request
	var answers sync.WaitGroup
	for _, m := range members {
		first := true
		front := &Publisher{config: p.config, reach: p.reach, groups: batch.New(func(_ context.Context, one [][]*request) error {
			if !first {
				return p.groups.Do(one[0], m.Account, costOf(one[0]))
			}
			first = false
			arrived <- one[0]
			return <-committed
		})}
		front.schemas.Store(p.schemas.Load())
		answers.Go(func() { m.Receipt, m.Err = front.Publish(op, m.Account, m.Event) })
		group = append(group, <-arrived)
	}
	err := p.commit(ctx, group)
	for range members {
		committed <- err
	}
	answers.Wait()
}

// Reach is the budget of verdicts and deliveries, of which one account can hold MaxReach / 2.
func (p *Publisher) Reach() *fair.Semaphore { return p.reach }

const MaxReach = maxReach
