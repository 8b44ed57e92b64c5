package endpoint

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

func applyTransform(row *store.Endpoint, f Fields) error {
	if f.Transform == nil && f.Format == nil {
		return nil
	}
	t, err := transform.Check(*cmp.Or(f.Transform, &row.Transform), *cmp.Or(f.Format, &row.Format))
	if t.Format.IsChat() && !transform.Format(row.Format).IsChat() && row.RateLimit == nil && (f.RateLimit == nil || f.FromForm) {
		row.RateLimit = new(int32(transform.ChatRateLimit))
	}
	row.Transform, row.Format, row.TransformID = t.Expression, string(t.Format), t.ID()
	return err
}

// keepTransform stores the row's transform for the attempts that will name it.
func keepTransform(ctx context.Context, q *store.Queries, row store.Endpoint) error {
	if row.TransformID == nil {
		return nil
	}
	err := q.KeepTransformVersion(ctx, store.KeepTransformVersionParams{
		AccountID: row.AccountID, ID: *row.TransformID, Expression: row.Transform, Format: row.Format,
	})
	if err != nil {
		return fmt.Errorf("keeping the transform of %s: %w", row.ID, err)
	}
	return nil
}
