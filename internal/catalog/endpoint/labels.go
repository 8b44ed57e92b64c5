package endpoint

import (
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/metadata"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

const maxExternalIDBytes = 256

// applyLabels writes the channels, the external id and the metadata into a row.
func applyLabels(row *store.Endpoint, f Fields) (err error) {
	if f.Channels != nil {
		// A migration may have given it more than the limit, and it must still be saved.
		if row.Channels, err = channel.Clean(*f.Channels, max(channel.Max, len(row.Channels))); err != nil {
			return err
		}
	}
	if f.ExternalID != nil {
		externalID, err := input.OptionalLine("external_id", *f.ExternalID, maxExternalIDBytes)
		if err != nil {
			return err
		}
		row.ExternalID = nil
		if externalID != "" {
			row.ExternalID = &externalID
		}
	}
	if f.Metadata != nil {
		encoded, err := metadata.Encode(*f.Metadata)
		row.Metadata = nil
		if encoded != nil {
			row.Metadata = []byte(*encoded)
		}
		return err
	}
	return nil
}
