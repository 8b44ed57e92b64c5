// Package importer moves an operator's customers and their endpoints in from
// another sender. Running it again on the same file changes nothing.
package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

// record is one endpoint.
type record struct {
	// ID is the endpoint's id in the earlier sender.
	ID          textOrNumber `json:"id"`
	Account     string       `json:"account"`
	AccountName string       `json:"account_name"`

	URL         *string            `json:"url"`
	Description *string            `json:"description"`
	EventTypes  *[]string          `json:"event_types"`
	Secret      *string            `json:"secret"`
	RetryPolicy *string            `json:"retry_policy"`
	Headers     map[string]string  `json:"headers"`
	Filter      *string            `json:"filter"`
	RateLimit   *int               `json:"rate_limit_per_second"`
	MaxInFlight *int               `json:"max_in_flight"`
	Ordered     *bool              `json:"ordered"`
	OrderBy     *string            `json:"order_by"`
	Legacy      *message.Legacy    `json:"legacy_signature"`
	Status      *string            `json:"status"`
	OAuth2      *credential.OAuth2 `json:"oauth2"`
	TLS         *credential.TLS    `json:"tls"`
	Kind        *string            `json:"kind"`
	AWS         *credential.AWS    `json:"aws"`
	Transform   *string            `json:"transform"`
	Format      *string            `json:"format"`
}

// textOrNumber keeps a number's own digits.
type textOrNumber string

func (t *textOrNumber) UnmarshalJSON(value []byte) error {
	if value[0] == '-' || value[0] >= '0' && value[0] <= '9' {
		*t = textOrNumber(value)
		return nil
	}
	if json.Unmarshal(value, (*string)(t)) != nil {
		return errors.New("id must be text or a number")
	}
	return nil
}

// Result says what became of one line.
type Result struct {
	Line int
	// EndpointID is "deleted" if the customer has deleted it since an earlier import.
	ID, EndpointID string
	// Refusal is nil if the line needs nothing more.
	Refusal error
}

const maxLineBytes = 1 << 20

// Run reads one JSON object from each line. A line that is refused stops no
// other. An account that exists keeps its name, and an endpoint that was
// imported before keeps whatever has been changed since.
func Run(ctx context.Context, endpoints endpoint.Registry, op auth.Operator, from io.Reader, report func(Result)) error {
	lines := bufio.NewScanner(input.Decoded(from))
	lines.Buffer(nil, maxLineBytes)
	empty := true
	for n := 1; lines.Scan(); n++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		empty = false
		if !input.Storable(string(line)) {
			return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8 and run it again", n)
		}
		result, err := importLine(ctx, endpoints, op, line)
		if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
			return fmt.Errorf("importing line %d: %w", n, err)
		}
		result.Line, result.Refusal = n, err
		report(result)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("a line is past the limit of 1 MiB; write one JSON object to each line")
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading the file: %w", err)
	}
	if empty {
		return errors.New("the file is empty, so nothing was imported; write one JSON object to each line")
	}
	return nil
}

func importLine(ctx context.Context, endpoints endpoint.Registry, op auth.Operator, line []byte) (Result, error) {
	r, err := read(line)
	if err != nil {
		return Result{}, err
	}
	endpointID, err := r.store(ctx, endpoints, op)
	return Result{ID: string(r.ID), EndpointID: endpointID}, err
}

func read(line []byte) (r record, err error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return r, fault.Malformed("", "%v; each line must be one whole JSON object", err)
	}
	if int(decoder.InputOffset()) < len(line) {
		return r, fault.Malformed("", "more text follows the object; write one to each line, with no comma")
	}
	r.Account = strings.TrimSpace(r.Account)
	id, err := input.Line("id", string(r.ID), 200)
	r.ID = textOrNumber(id)
	return r, err
}

// ensureAccount creates the record's account if it is missing.
func (r record) ensureAccount(ctx context.Context, db *store.DB, op auth.Operator) (auth.Scope, error) {
	scope, err := op.Scope(ctx, r.Account)
	if !fault.Is(err, fault.KindNotFound) {
		return scope, err
	}
	if _, _, err := account.Put(ctx, db, op, r.Account, cmp.Or(r.AccountName, r.Account), nil); err != nil {
		return auth.Scope{}, err
	}
	return op.Scope(ctx, r.Account)
}

func (r record) store(ctx context.Context, endpoints endpoint.Registry, op auth.Operator) (string, error) {
	scope, err := r.ensureAccount(ctx, endpoints.DB, op)
	if err != nil {
		return "", err
	}
	made, _, err := endpoints.Create(ctx, scope, endpoint.Fields{
		URL: r.URL, Description: r.Description, EventTypes: r.EventTypes, Secret: r.Secret, RetryPolicy: r.RetryPolicy,
		Headers: new(message.HeadersOf(r.Headers)), Filter: r.Filter, RateLimit: r.RateLimit, MaxInFlight: r.MaxInFlight,
		Ordered: r.Ordered, OrderBy: r.OrderBy, Legacy: r.Legacy, Status: r.Status, OAuth2: r.OAuth2, TLS: r.TLS, Transform: r.Transform, Format: r.Format,
		Kind: r.Kind, AWS: r.AWS, InAccountsVersion: true,
	}, endpoint.ImportKey(string(r.ID)))
	if errors.Is(err, endpoint.ErrDeletedSinceImport) {
		return "deleted", nil
	}
	return made.ID, err
}
