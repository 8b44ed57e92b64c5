// Package id makes the prefixed ids of stored things. They are ULIDs, so that
// new rows land together in an index; nothing reads a time back out of one.
package id

import "github.com/oklog/ulid/v2"

// Kind is the prefix that says what an id names.
type Kind string

// The kinds of id.
const (
	Event    Kind = "evt_"
	Endpoint Kind = "ep_"
	Delivery Kind = "dlv_"
	Attempt  Kind = "att_"
	User     Kind = "usr_"
	Key      Kind = "key_"
)

// New returns a fresh id of this kind.
func (k Kind) New() string {
	return string(k) + ulid.Make().String()
}
