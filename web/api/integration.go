package api

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/apikey"
)

// noItem marks an operation whose path names nothing. Its queries filter by Scope.Integration, or read no endpoint.
const noItem = ""

// forIntegrations lists what an integration key may do, each with what its {id} names. That must be
// the integration's own. The key is denied the rest, and so each new operation until that is listed.
var forIntegrations = map[string]string{
	meID: noItem, "getWebhooksDocument": noItem,
	"createEndpoint": noItem, "listEndpoints": noItem, "listDeliveries": noItem, "listRecoveries": noItem,

	"getEndpoint": "endpoint", "updateEndpoint": "endpoint", "deleteEndpoint": "endpoint", "testEndpoint": "endpoint",
	"getEndpointSecret": "endpoint", "rotateSecret": "endpoint", "recoverEndpoint": "endpoint",

	"getDelivery": "delivery", "getDeliveryBody": "delivery", "replayDelivery": "delivery", "skipDelivery": "delivery",

	"getRecovery": "recovery", "cancelRecovery": "recovery", "continueRecovery": "recovery",
}

// confine keeps an integration key to its own endpoints. It runs before every operation's handler.
func (a *api) confine(ctx huma.Context, next func(huma.Context)) {
	caller := callerOf(ctx.Context())
	thing, listed := forIntegrations[ctx.Operation().OperationID]
	var err error
	switch {
	case caller.Integration() == "":
	case !listed:
		err = fault.Forbidden("an integration key reaches only the endpoints that it made, with their deliveries and recoveries")
	case thing != noItem:
		err = apikey.CheckOwn(ctx.Context(), a.DB, caller, thing, ctx.Param("id"))
	}
	if err != nil {
		a.refuse(ctx, err)
		return
	}
	next(ctx)
}
