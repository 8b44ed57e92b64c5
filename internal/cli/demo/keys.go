package demo

import (
	"context"

	"github.com/waybill-project/waybill/internal/identity/apikey"
)

// addKeys gives the shop's settings some keys to show, unless it has any. Nobody learns their text.
func (d *Demo) addKeys(ctx context.Context) error {
	keys := apikey.OfAccount(d.DB, d.shop)
	existing, err := keys.All(ctx)
	if err != nil || len(existing) > 0 {
		return err
	}
	if _, _, err := keys.Create(ctx, "Sample automation service", apikey.Terms{Role: new("integration"), Expires: new("1 year")}); err != nil {
		return err
	}
	_, _, err = keys.Create(ctx, "Sample status board", apikey.Terms{Role: new("viewer"), Expires: new("90 days")})
	return err
}
