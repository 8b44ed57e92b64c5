package api

import (
	"slices"

	"github.com/waybill-project/waybill/internal/identity/auth"
)

// insideAccounts lists what an operator key with a prefix may do. It is denied the rest, and so
// each new operation until that is listed. Nothing here acts across accounts.
// A batch is open to every limited key, for each of its events is checked.
var insideAccounts = []string{
	publishID, "putAccount", "getAccount", "listAccounts", "deleteAccount",
	"createPortalLink", "listUsers", "removeUser", "removePerson", "createKey", "listKeys", "revokeKey",
	"createEndpoint", "listEndpoints", "getEndpoint", "updateEndpoint", "deleteEndpoint", "testEndpoint",
	"getEndpointSecret", "rotateSecret", "getCallbackSecret", "tryFilter", "tryTransform",
	"listEvents", "getEvent", "readFeed", "listDeliveries", "getDelivery", "getDeliveryBody", "replayDelivery", "skipDelivery",
	"recoverEndpoint", "listRecoveries", "getRecovery", "cancelRecovery", "continueRecovery", "getAccountUsage",
	"listEventTypes", "getEventType", "listRetryPolicies", "getRetryPolicy",
	"getWebhooksDocument",
}

func checkLimit(limit auth.Limit, operationID string) error {
	if !limit.Set() || operationID == publishID || operationID == batchID || !limit.PublishOnly && slices.Contains(insideAccounts, operationID) {
		return nil
	}
	return limit.Refusal()
}
