package svix

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/report/history"
)

// inQuery begins the field of a refusal that is about the query.
const inQuery = "query."

// backwardsMark begins a prevIterator.
const backwardsMark = "-"

// query is a request's query. A parameter that is absent is nil or empty.
type query struct {
	limit                                *int
	iterator, order, channel, endpointID string
	eventTypes                           []string
	since, until                         *time.Time
	status, statusCodeClass              *int
	withContent                          *bool
	withMsg, expanded, getIfExists       bool
}

func parseQuery(values url.Values, allowed string) (q query, err error) {
	for name, all := range values {
		name, _, _ = strings.Cut(name, "[") // some clients write a list as event_types[0]
		for _, value := range all {
			if strings.HasPrefix(name, "exclude_apps_") && value == "false" {
				continue // it excludes nothing
			}
			if !slices.Contains(strings.Fields(allowed), name) {
				return q, fault.Invalid(inQuery+name, "is not a parameter that Waybill takes here")
			}
			if err := q.set(name, value); err != nil {
				return q, err
			}
		}
	}
	return q, nil
}

func (q *query) set(name, value string) (err error) {
	switch field := inQuery + name; name {
	case "limit":
		q.limit, err = parseNumber(field, value, 1, keyset.MaxLimit, 1)
	case "status":
		q.status, err = parseNumber(field, value, int(success), int(canceled), 1)
	case "status_code_class":
		q.statusCodeClass, err = parseNumber(field, value, 0, 500, 100)
	case "iterator":
		q.iterator = value
	case "order":
		q.order, err = input.Choice(field, value, "ascending", "descending")
	case "channel":
		q.channel = value
	case "endpoint_id":
		q.endpointID = value
	case "event_types":
		q.eventTypes = append(q.eventTypes, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)
	case "since", "after":
		q.since, err = input.Time(field, value)
	case "until", "before":
		q.until, err = input.Time(field, value)
	case "with_content":
		q.withContent = new(bool)
		*q.withContent, err = parseFlag(field, value)
	case "with_msg":
		q.withMsg, err = parseFlag(field, value)
	case "expanded_statuses":
		q.expanded, err = parseFlag(field, value)
	case "get_if_exists":
		q.getIfExists, err = parseFlag(field, value)
	case "include_archived", "expunge": // no type is ever archived, so neither changes anything
		_, err = parseFlag(field, value)
	}
	if name == "after" && q.since != nil {
		q.since = new(q.since.Add(time.Microsecond))
	}
	return err
}

func parseFlag(field, value string) (bool, error) {
	choice, err := input.Choice(field, value, "true", "false")
	return choice == "true", err
}

func parseNumber(field, value string, lowest, highest, step int) (*int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < lowest || n > highest || n%step != 0 {
		return nil, fault.Invalid(field, "must be from %d to %d, in steps of %d", lowest, highest, step)
	}
	return &n, nil
}

// content reports whether payloads are wanted, as they are unless the query says otherwise.
func (q query) content() bool { return q.withContent == nil || *q.withContent }

func (q query) filter() history.SpanFilter {
	return history.SpanFilter{Types: q.eventTypes, Channel: q.channel, WithPayloads: q.content()}
}

// paging is the part of a list that a query asks for.
type paging struct {
	keyset.Span
	// backwards is true for a prevIterator, which reads against the list's order.
	backwards bool
}

func (q query) paging(defaultOrder string) (paging, error) {
	cursor, backwards := strings.CutPrefix(q.iterator, backwardsMark)
	ascending := cmp.Or(q.order, defaultOrder) == "ascending"
	span, err := keyset.Request{Limit: *cmp.Or(q.limit, new(0)), Cursor: cursor}.Span(ascending != backwards)
	if err != nil {
		return paging{}, fault.Invalid(inQuery+"iterator", "is not an iterator from an earlier page")
	}
	return paging{span.Within(q.since, q.until), backwards}, nil
}
