package demo

import (
	"context"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// The demo's accounts were there before its one version, so their endpoints can upgrade to it.
const sampleVersion shape.Version = "2026-11-01"

const changedType = "invoice.paid"

var (
	newerPayload = strings.NewReplacer(`"total":`, `"amount":`)
	newerSchema  = strings.NewReplacer(`"total"`, `"amount"`)
)

// addVersion also adds a type that is deprecated, and one that needs a feature.
func (d *Demo) addVersion(ctx context.Context) error {
	for name, spec := range map[string]eventtype.Spec{
		"invoice.closed":   {Description: new("A sample invoice was closed."), Deprecated: new(true), ReplacedBy: new(changedType)},
		"invoice.financed": {Description: new("A sample invoice was financed."), Features: &[]string{"financing"}},
	} {
		if _, _, err := eventtype.Put(ctx, d.DB, d.operator, name, spec); err != nil {
			return err
		}
	}
	original, err := eventtype.Get(ctx, d.DB, changedType)
	if err != nil {
		return err
	}
	version := eventtype.VersionRequest{Version: string(sampleVersion), Notes: new("A sample change: the total of a paid invoice is now called amount, as that of its lines is.")}
	_, _, err = eventtype.PutVersion(ctx, d.DB, d.operator, version, map[string]*eventtype.ChangeSpec{changedType: {
		Schema: []byte(newerSchema.Replace(invoiceSchema)), Example: []byte(newerPayload.Replace(string(original.Example))), Downgrade: new(`payload.rename("amount", "total")`),
	}})
	return err
}

// inNewest gives a live event the sample version, unless the catalogue lacks that.
func (d *Demo) inNewest(ctx context.Context, e publish.Event) publish.Event {
	if calendar, err := d.DB.Calendar(ctx); err != nil || calendar.Find(sampleVersion) == nil {
		return e
	}
	e.Version = sampleVersion
	if e.Type == changedType {
		e.Payload = []byte(newerPayload.Replace(string(e.Payload)))
	}
	return e
}
