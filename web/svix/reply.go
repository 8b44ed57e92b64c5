package svix

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// reply is a status and a JSON body. The body is in parts, so that a payload is neither copied nor reformatted.
type reply struct {
	status int
	parts  [][]byte
}

var noContent = reply{status: http.StatusNoContent}

// carrier is an object with a message in it. Its JSON has {} where the payload goes.
type carrier interface{ content() []byte }

func encode[T any](value T) ([][]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encoding the reply: %w", err)
	}
	whole := bytes.TrimSpace(text.Bytes())
	message, carries := any(value).(carrier)
	if !carries || message.content() == nil {
		return [][]byte{whole}, nil
	}
	const field = `"payload":`
	before, after, _ := bytes.Cut(whole, []byte(field+"{}"))
	return [][]byte{before, []byte(field), message.content(), after}, nil
}

func answer[T any](status int, value T) (reply, error) {
	parts, err := encode(value)
	return reply{status, parts}, err
}

// saved answers 201 for a new thing, and 200 for one that was there.
func saved[T any](value T, created bool) (reply, error) {
	if created {
		return answer(http.StatusCreated, value)
	}
	return answer(http.StatusOK, value)
}

// list answers with a page. One that was read backwards is put back in the list's order.
func list[From, To any](p paging, run keyset.Run[From], convert func(From) To) (reply, error) {
	if p.backwards {
		slices.Reverse(run.Items)
		run.First, run.Last = run.Last, run.First
	}
	page := svixapi.List[To]{Data: []To{}, Done: !run.More}
	if run.Last != (keyset.Key{}) {
		page.Iterator, page.PrevIterator = new(run.Last.Cursor()), new(backwardsMark+run.First.Cursor())
	}
	empty, err := encode(page)
	if err != nil {
		return reply{}, err
	}
	items := bytes.IndexByte(empty[0], '[') + 1
	parts := [][]byte{empty[0][:items]}
	for i, item := range run.Items {
		encoded, err := encode(convert(item))
		if err != nil {
			return reply{}, err
		}
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, encoded...)
	}
	return reply{http.StatusOK, append(parts, empty[0][items:])}, nil
}

func (r reply) write(w http.ResponseWriter) error {
	if r.status == http.StatusNoContent {
		w.WriteHeader(r.status)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	for _, part := range r.parts {
		if _, err := w.Write(part); err != nil {
			return fmt.Errorf("writing the reply: %w", err)
		}
	}
	return nil
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// listOrNull gives null for an empty list, which is how Svix says "all".
func listOrNull(items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return items
}

// orEmpty gives {} for no metadata: clients require it, and in a request nil would leave the stored one.
func orEmpty(metadata map[string]string) map[string]string {
	if metadata == nil {
		return map[string]string{}
	}
	return metadata
}
