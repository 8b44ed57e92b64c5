package outbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// The operator's database need not be in UTF-8. Postgres then converts text in both
// directions, and fails a whole statement over one character that the other side lacks.

func isEncodingError(err error) bool {
	const notInRepertoire, untranslatable = "22021", "22P05"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == notInRepertoire || refusal.Code == untranslatable)
}

// refuseUnreadable marks the rows that a query failed to read.
func (d *Drainer) refuseUnreadable(ctx context.Context, failure error, among queries.ListNextIDsParams) error {
	var refused marks
	ids, err := d.Outbox.table.ListNextIDs(ctx, among)
	if err == nil {
		err = d.findUnreadable(ctx, ids, &refused)
	}
	if err != nil {
		return fmt.Errorf("looking for rows that are not UTF-8: %w", withCure(err))
	}
	if refused.refusals == 0 {
		return fmt.Errorf("reading rows: %w", failure)
	}
	_, err = d.write(ctx, refused)
	return err
}

func (d *Drainer) findUnreadable(ctx context.Context, ids []string, found *marks) error {
	err := d.Outbox.table.ConvertRows(ctx, ids)
	if !isEncodingError(err) {
		return err
	}
	if len(ids) == 1 {
		found.refuse(ids[0], fmt.Errorf("the row has text that cannot be read as UTF-8 (%w)", err))
		return nil
	}
	for half := range slices.Chunk(ids, (len(ids)+1)/2) {
		if err := d.findUnreadable(ctx, half, found); err != nil {
			return err
		}
	}
	return nil
}

var beyondASCII = regexp.MustCompile(`[^[:ascii:]]+`)

// inASCII writes € as \u20ac.
func inASCII(text string) string {
	return beyondASCII.ReplaceAllStringFunc(text, func(run string) string { return strings.Trim(strconv.QuoteToASCII(run), `"`) })
}
