// Package mask keeps the values that schemas mark as sensitive from the readers who may not see them.
// It touches only the types that have a mark in some version, and there it fails closed.
package mask

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Withheld stands for a text that may repeat a sensitive value.
const Withheld = "[withheld: it may hold a sensitive value]"

// Screen is what one reader may not see of some types, by today's schemas.
type Screen struct {
	types           map[string]*Type
	revealedEventID string
}

// For returns a reader's screen for events of the given types. It costs nothing for one who sees everything.
func For(ctx context.Context, q *store.Queries, scope auth.Scope, types ...string) (Screen, error) {
	if scope.May(auth.SeeSensitive) {
		return Screen{}, nil
	}
	s, err := ForConsole(ctx, q, types...)
	s.revealedEventID = scope.RevealedEventID()
	return s, err
}

// ForConsole is For on a page that spans accounts.
func ForConsole(ctx context.Context, q *store.Queries, types ...string) (s Screen, err error) {
	if len(types) == 0 {
		return s, nil
	}
	names := make([]string, len(types))
	for i, name := range types {
		names[i] = strings.ToLower(strings.TrimSpace(name))
	}
	slices.Sort(names)
	rows, err := q.ListShapesThatMayMark(ctx, slices.Compact(names))
	if err != nil {
		return s, fmt.Errorf("looking for sensitive fields: %w", err)
	}
	s.types = map[string]*Type{}
	for _, row := range rows {
		compiled, err := load(ctx, q, row)
		if err != nil {
			return s, fmt.Errorf("reading the schema of %s: %w", row.Name, err)
		}
		if s.types[row.Name] == nil {
			s.types[row.Name] = &Type{}
		}
		s.types[row.Name].shapes = append(s.types[row.Name].shapes, &version{since: shape.Version(row.Since), schema: compiled})
	}
	return s, nil
}

// load returns nil for a shape that has no schema.
func load(ctx context.Context, q *store.Queries, row store.ListShapesThatMayMarkRow) (compiled *schema.Schema, err error) {
	if row.SchemaDigest == nil {
		return nil, nil
	}
	if compiled = schema.Cached(schema.Digest(row.SchemaDigest)); compiled != nil {
		return compiled, nil
	}
	text, err := q.GetSchema(ctx, store.GetSchemaParams{Name: row.Name, Digest: row.SchemaDigest})
	if err != nil {
		return nil, err
	}
	err = fair.Decode(ctx, fair.AccountOf(ctx), schema.Memory(text), func() error { compiled, err = schema.Load(text); return err })
	return compiled, err
}

// Of returns nil if the reader sees an event as it is.
func (s Screen) Of(eventID, eventType string) *Type {
	if len(s.types) == 0 || eventID != "" && eventID == s.revealedEventID {
		return nil
	}
	if t := s.types[strings.ToLower(strings.TrimSpace(eventType))]; t != nil && slices.ContainsFunc(t.shapes, (*version).hasMarks) {
		return t
	}
	return nil
}

// Quote is for a text that may repeat a part of an event's payload, such as a reply or an expression's error.
func (s Screen) Quote(eventID, eventType, text string) string {
	if text != "" && s.Of(eventID, eventType) != nil {
		return Withheld
	}
	return text
}

// OpenQuote is Quote for one stored text.
func OpenQuote(ctx context.Context, q *store.Queries, scope auth.Scope, eventID, eventType, stored string) (string, error) {
	s, err := For(ctx, q, scope, eventType)
	if err != nil {
		return "", err
	}
	return s.Quote(eventID, eventType, q.Vault().OpenQuote(eventID, stored)), nil
}
