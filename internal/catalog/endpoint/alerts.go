package endpoint

import (
	"cmp"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Subscribes reports whether the endpoint takes events of a type.
func (e Endpoint) Subscribes(eventType string) bool {
	return !e.Alerts && eventtype.Matches(e.EventTypes, eventType)
}

func mayAskForAlerts(scope auth.Scope, f Fields) error {
	switch {
	case f.Alerts == nil || !*f.Alerts:
		return nil
	case scope.Integration() != "":
		return fault.Forbidden("an integration key cannot make an endpoint for alerts, because those name the account's other endpoints")
	case scope.Account() == account.OperatorID:
		return fault.Invalid("alerts", "is for a customer's account; every endpoint of %s gets the operator's alerts without it", account.OperatorID)
	}
	return nil
}

// refuseEventSettings refuses what chooses among events, for an endpoint that gets none.
func refuseEventSettings(row store.Endpoint, f Fields) error {
	const why = "does not apply to an endpoint for alerts, which gets every alert and no events"
	version, _ := shape.Parse("version", *cmp.Or(f.Version, new(""))) // one that does not parse is refused for that
	switch {
	case f.Alerts != nil && *f.Alerts != row.Alerts:
		return fault.Invalid("alerts", "cannot be changed; add another endpoint")
	case !row.Alerts:
		return nil
	case len(row.EventTypes) > 0:
		return fault.Invalid("event_types", why)
	case f.Channels != nil && len(*f.Channels) > 0:
		return fault.Invalid("channels", why)
	case f.Filter != nil && strings.TrimSpace(*f.Filter) != "":
		return fault.Invalid("filter", why)
	case version != shape.Original:
		return fault.Invalid("version", why)
	}
	return nil
}
