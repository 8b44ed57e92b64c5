package publish

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/store"
)

// loadHosts finds the rows of the group's callback hosts. The counters' locks
// keep another process from adding one meanwhile.
func (g *group) loadHosts(ctx context.Context, q *store.Queries, requests []*request) error {
	var asked store.FindCallbackHostsParams
	for _, r := range requests {
		if r.callback.URL != "" {
			asked.AccountIDs, asked.Hosts = append(asked.AccountIDs, r.account), append(asked.Hosts, r.callback.Host)
		}
	}
	if len(asked.Hosts) == 0 {
		return nil
	}
	found, err := q.FindCallbackHosts(ctx, asked)
	if err != nil {
		return fmt.Errorf("finding callback hosts: %w", err)
	}
	for _, row := range found {
		g.hosts[accountKey{row.AccountID, row.Host}] = row.ID
	}
	return nil
}

// host is the destination of a request's callback.
func (g *group) host(r *request) store.ListSubscribersRow {
	key := accountKey{r.account, r.callback.Host}
	if g.hosts[key] == "" {
		g.hosts[key] = id.Endpoint.New()
		g.newHosts = append(g.newHosts, endpoint.NewHost{ID: g.hosts[key], AccountID: r.account, Host: r.callback.Host})
	}
	return store.ListSubscribersRow{ID: g.hosts[key], AccountID: r.account, Status: string(endpoint.Active)}
}
