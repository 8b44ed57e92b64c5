// Package id makes the prefixed ids of stored things. They are ULIDs, so that
// new rows land together in an index; nothing reads a time back out of one.
package id

import (
	"strings"

	"github.com/oklog/ulid/v2"
)

// Kind is the prefix that says what an id names.
type Kind string

// The kinds of id.
const (
	Application   Kind = "app_"
	Event         Kind = "evt_"
	Endpoint      Kind = "ep_"
	Delivery      Kind = "dlv_"
	Attempt       Kind = "att_"
	User          Kind = "usr_"
	Recovery      Kind = "rcv_"
	Staff         Kind = "stf_"
	Impersonation Kind = "vis_"
	AccessRequest Kind = "ask_"
	Request       Kind = "req_"
	Token         Kind = "tok_"
	Entry         Kind = "log_"
	Key           Kind = "key_"
	SecondFactor  Kind = "otp_"
	Hold          Kind = "hld_"
	Action        Kind = "act_"
	BulkAction    Kind = "blk_"
	Broadcast     Kind = "brd_"
)

// New returns a fresh id of this kind.
func (k Kind) New() string {
	return string(k) + ulid.Make().String()
}

// Names reports whether an id is of this kind.
func (k Kind) Names(id string) bool { return strings.HasPrefix(id, string(k)) }

// Clean gives an id as it is stored, from one that was pasted with quotes,
// spaces or in another letter case.
func Clean(typed string) string {
	prefix, rest, _ := strings.Cut(strings.Trim(typed, " \t\r\n\"'`,.;“”"), "_")
	if rest == "" {
		return prefix
	}
	return strings.ToLower(prefix) + "_" + strings.ToUpper(rest)
}
