package endpoint

import (
	"cmp"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/store"
)

// Order says which events of an ordered endpoint wait for each other.
type Order string

// AsOne is all of them, and ByKey those with the same ordering key.
const (
	AsOne Order = "endpoint"
	ByKey Order = "key"
)

func orderOf(row store.Endpoint) Order {
	if row.ByKey {
		return ByKey
	}
	return AsOne
}

// applyOrder takes ByKey to ask for order too, unless the same change switches that off.
func applyOrder(row *store.Endpoint, f Fields) error {
	if f.OrderBy != nil {
		by, err := input.Choice("order_by", cmp.Or(*f.OrderBy, string(AsOne)), AsOne, ByKey)
		if err != nil {
			return err
		}
		row.ByKey = by == ByKey
	}
	row.Ordered = *cmp.Or(f.Ordered, new(row.Ordered || row.ByKey))
	row.ByKey = row.ByKey && row.Ordered
	return nil
}
