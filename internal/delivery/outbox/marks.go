package outbox

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// The error column is the only one that Waybill may write, and a row that has any text there is
// out of the index that rounds read. So besides a refusal, it holds the two states that end by themselves.
// These are the beginnings of their texts.
const (
	awaitingAccount = "waiting for the account "
	awaitingStandby = "published, and kept until a standby has its event "
)

// markRows is the most rows that one statement marks, unmarks or lets go. Other accounts wait for that statement.
const markRows = 2000

// marks is what a round writes into the error column.
type marks struct {
	rows     queries.MarkRowsParams
	refusals int
}

func (m *marks) add(rowID, text string) {
	m.rows.IDs = append(m.rows.IDs, rowID)
	m.rows.Errors = append(m.rows.Errors, text)
}

func (m *marks) refuse(rowID string, cause error) {
	m.add(rowID, cause.Error())
	m.refusals++
}

// write passes over rows that are locked. They stay as they are, and so are read again.
func (d *Drainer) write(ctx context.Context, m marks) (marked int64, err error) {
	if len(m.rows.IDs) == 0 {
		return 0, nil
	}
	if len(m.rows.IDs) > m.refusals {
		d.upkeep.expectWork()
	}
	marked, err = d.Outbox.table.MarkRows(ctx, m.rows)
	if isEncodingError(err) {
		for i, text := range m.rows.Errors {
			m.rows.Errors[i] = inASCII(text)
		}
		marked, err = d.Outbox.table.MarkRows(ctx, m.rows)
	}
	if err != nil {
		return 0, fmt.Errorf("marking rows: %w", withCure(err))
	}
	if m.refusals > 0 && marked > 0 {
		d.Log.Warn("rows of the outbox were refused, and stay there with the cause in their error column", "count", m.refusals)
	}
	return marked, nil
}
