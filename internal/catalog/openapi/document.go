// Package openapi writes the catalogue as the webhooks of an OpenAPI 3.1 document, and reads one back.
//
// The webhooks have the shapes of the version that x-version names. Each operation has its other shapes in
// x-changes: a version up to that one says what came before it, and a later one what it brings.
package openapi

import (
	"encoding/json"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
)

const (
	schemasAt = "/components/schemas/"
	jsonMedia = "application/json"
)

type (
	pathItem struct {
		Post *operation `json:"post"`
	}
	operation struct {
		OperationID string              `json:"operationId"`
		Summary     string              `json:"summary"`
		Description string              `json:"description,omitempty"`
		Deprecated  bool                `json:"deprecated,omitempty"`
		ReplacedBy  string              `json:"x-replaced-by,omitempty"`
		TTLSeconds  *int64              `json:"x-ttl-seconds,omitempty"`
		Parameters  []json.RawMessage   `json:"parameters"`
		RequestBody requestBody         `json:"requestBody"`
		Responses   map[string]response `json:"responses"`
		// Changes has a change for each version.
		Changes map[string]json.RawMessage `json:"x-changes,omitempty"`
		// These three are for the operator alone. One that a file lacks stays as it is.
		Features    *[]string             `json:"x-features,omitempty"`
		Validation  *eventtype.Validation `json:"x-validation,omitempty"`
		RetryPolicy *string               `json:"x-retry-policy,omitempty"`
	}
	requestBody struct {
		Ref      string               `json:"$ref,omitempty"`
		Required bool                 `json:"required"`
		Content  map[string]mediaType `json:"content"`
	}
	mediaType struct {
		Schema   json.RawMessage    `json:"schema,omitempty"`
		Example  json.RawMessage    `json:"example,omitempty"`
		Examples map[string]example `json:"examples,omitempty"`
	}
	example struct {
		Value json.RawMessage `json:"value"`
	}
	change struct {
		Downgrade string     `json:"downgrade"`
		Before    *mediaType `json:"before,omitempty"`
		mediaType
	}
	release struct {
		Version  string `json:"version"`
		Notes    string `json:"notes,omitempty"`
		Draft    bool   `json:"draft,omitempty"`
		SunsetAt string `json:"sunset_at,omitempty"`
	}
	response struct {
		Description string `json:"description"`
	}
)
