package expression

import (
	"encoding/json"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// Event is what expressions look at. It is safe for concurrent use.
type Event struct {
	// ID and CreatedAt are for transforms alone.
	ID        string
	CreatedAt time.Time

	eventType ref.Val
	payload   func() ref.Val
	size      int
}

// NewEvent keeps the payload, and indexes it when an expression first reads it.
func NewEvent(eventType string, payload []byte) *Event {
	return &Event{eventType: types.String(eventType), size: len(payload), payload: sync.OnceValue(func() ref.Val {
		if !json.Valid(payload) {
			return nil
		}
		return newDocument(payload).value(0)
	})}
}

// Memory is about the most that an Event takes while an expression reads it and makes a body from it.
func Memory(payload []byte) int {
	const bytesPerValue, copies = 64, 3
	return bytesPerValue*rawjson.MaxValues(payload) + copies*len(payload)
}
