package api

import (
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/identity/auth"
)

// insideAccounts lists what an operator key with a prefix may do. It is denied the rest, and so
// each new operation until that is listed. Nothing here acts across accounts.
// Each event of a batch is checked.
var insideAccounts = []string{
	publishID, batchID, "putAccount", "getAccount", "listAccounts", "deleteAccount",
	"createPortalLink", "listUsers", "removeUser", "removePerson", "createKey", "listKeys", "revokeKey",
	"createEndpoint", "listEndpoints", "getEndpoint", "updateEndpoint", "deleteEndpoint", "testEndpoint",
	"getEndpointSecret", "rotateSecret", "getCallbackSecret", "rotateCallbackSecret", "tryFilter", "tryTransform",
	"listEvents", "getEvent", "readFeed", "listDeliveries", "getDelivery", "getDeliveryBody", "replayDelivery", "skipDelivery",
	"recoverEndpoint", "listRecoveries", "getRecovery", "cancelRecovery", "continueRecovery", "getAccountUsage",
	"listEventTypes", "getEventType", "listRetryPolicies", "getRetryPolicy",
	"getWebhooksDocument", "readAccountAudit",
}

// pathsOf lists the paths that a key for one job may use, with all that is under them.
var pathsOf = map[auth.Job][]string{
	auth.Publish: {"/events/batch"},
	auth.Catalog: {"/event-types", "/versions", "/catalog"},
	auth.Audit:   {"/audit", "/accounts/{account}/audit"},
}

func checkLimit(limit auth.Limit, op *huma.Operation) error {
	listed := slices.ContainsFunc(pathsOf[limit.Only], func(path string) bool { return strings.HasPrefix(op.Path, path) })
	switch {
	case !limit.Set(), listed, op.OperationID == meID:
	case limit.Only == auth.Publish && op.OperationID == publishID:
	case limit.Only == "" && slices.Contains(insideAccounts, op.OperationID):
	default:
		return limit.Refusal()
	}
	return nil
}
