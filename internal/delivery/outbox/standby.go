package outbox

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// A failover loses the commits that had not reached the standby. So a published row is deleted only when every
// standby of Waybill's database has its event. Until then it is marked, and after a failover it is published again.

const (
	// MaxStandbyLag is the longest that a published row is kept. A standby that is further behind may lack its event.
	MaxStandbyLag = 2 * time.Minute
	// standbyWait is how long a round waits for the standbys, to spare the write of a mark.
	standbyWait = 20 * time.Millisecond
)

// server is Waybill's Postgres, as last seen. Its epoch changes with a failover, a restore or a restart.
type server struct {
	store.GetReplicationRow
	readAt time.Time
	// expected is the most standbys that were there lately, last at expectedAt. A standby
	// without a slot vanishes when it is cut off, which is just when it falls behind.
	expected   int64
	expectedAt time.Time
}

func (s *server) expect(standbys int64) {
	if standbys >= s.expected || time.Since(s.expectedAt) > MaxStandbyLag {
		s.expected, s.expectedAt = standbys, time.Now()
	}
}

// written is the position in the write-ahead log that every commit so far is before.
func (s *server) written() int64 {
	if s.Standbys == 0 { // it was not read
		return math.MaxInt64
	}
	return s.Written
}

// safe is the position up to which the log would survive a failover. It is 0 if that is unknown.
func (s *server) safe() int64 {
	switch {
	case s.expected == 0:
		return math.MaxInt64
	case s.Standbys < s.expected:
		return 0
	}
	return s.Replicated
}

// markPrefix begins the marks of rows whose events were committed on this server.
func (s *server) markPrefix() string { return fmt.Sprintf("%s#%d#", awaitingStandby, s.Epoch) }

func (d *Drainer) readServer(ctx context.Context) error {
	row, err := d.DB.GetReplication(ctx)
	if err != nil {
		return fmt.Errorf("asking Postgres about its standbys: %w", err)
	}
	d.server.GetReplicationRow, d.server.readAt = row, time.Now()
	d.server.expect(row.Standbys)
	return nil
}

// retire deletes rows whose events have been committed, or marks them to be kept.
func (d *Drainer) retire(ctx context.Context, rowIDs []string) error {
	if len(rowIDs) == 0 {
		return nil
	}
	if err := d.readServer(ctx); err != nil {
		return err
	}
	written, deadline := d.server.written(), time.Now().Add(standbyWait)
	for d.server.safe() > 0 && d.server.safe() < written && time.Now().Before(deadline) && loop.Pause(ctx, time.Millisecond) {
		if err := d.readServer(ctx); err != nil {
			return err
		}
	}
	if d.server.Epoch != d.epoch { // the events may be lost already, so a later round publishes these rows again
		return nil
	}
	if d.server.safe() >= written {
		if err := d.Outbox.table.DeleteRows(ctx, rowIDs); err != nil {
			return fmt.Errorf("deleting published rows: %w", withCure(err))
		}
		return nil
	}
	mark := fmt.Sprintf("%s%d#%d", d.server.markPrefix(), written, d.server.Now.Add(MaxStandbyLag).Unix())
	var kept marks
	for _, rowID := range rowIDs {
		kept.add(rowID, mark)
	}
	_, err := d.write(ctx, kept)
	return err
}

// deleteKept deletes some of the kept rows that the standbys have, or that are past MaxStandbyLag.
func (d *Drainer) deleteKept(ctx context.Context) (more bool, err error) {
	// The worker that kept a row knew of a standby, even if this one has never seen it.
	safe := min(d.server.safe(), d.server.Replicated)
	deleted, err := d.Outbox.table.DeleteKeptRows(ctx, queries.DeleteKeptRowsParams{
		ServerPrefix: d.server.markPrefix(), Safe: safe, Now: d.server.Now.Unix(), RowLimit: markRows,
	})
	if err != nil {
		return false, fmt.Errorf("deleting rows that were kept for a standby: %w", withCure(err))
	}
	return deleted == markRows, nil
}

// takeBack unmarks some rows that were kept under another epoch. One whose event survived is then found to be a repeat.
func (d *Drainer) takeBack(ctx context.Context) (more bool, err error) {
	taken, err := d.Outbox.table.UnmarkRowsOfOtherServers(ctx, queries.UnmarkRowsOfOtherServersParams{
		Prefix: awaitingStandby, ServerPrefix: d.server.markPrefix(), RowLimit: markRows,
	})
	if err != nil {
		return false, fmt.Errorf("taking back rows whose events a failover may have lost: %w", withCure(err))
	}
	if taken == markRows {
		return true, nil
	}
	locked, err := d.Outbox.table.ListRowsOfOtherServers(ctx, queries.ListRowsOfOtherServersParams{Prefix: awaitingStandby, ServerPrefix: d.server.markPrefix()})
	if err != nil {
		return false, fmt.Errorf("looking for rows that could not be taken back: %w", withCure(err))
	}
	d.behindKeptRow = map[string]bool{}
	for _, row := range locked {
		d.behindKeptRow[row.Account] = true
		d.noteLocked(row.ID, row.Account)
	}
	return false, nil
}
