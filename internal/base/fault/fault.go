// Package fault holds the few kinds of error that a caller can act on. The web
// layer maps each kind to an HTTP status; any other error is an internal one.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says what sort of refusal an Error is.
type Kind int

// The kinds of refusal.
const (
	KindInvalid Kind = iota + 1
	KindMalformed
	KindTooLarge
	KindNotFound
	KindConflict
	KindUnauthenticated
	KindForbidden
	KindTooMany
	KindBusy
	KindTooSlow
	KindStale
)

// Error is a refusal whose message is fit to show to the person who caused it.
type Error struct {
	Kind Kind
	// Field names the input at fault, as the API spells it. It may be empty.
	Field   string
	Message string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// Invalid refuses the value of a field.
func Invalid(field, format string, args ...any) error {
	return &Error{Kind: KindInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Malformed refuses input that cannot be read at all.
func Malformed(field, format string, args ...any) error {
	return &Error{Kind: KindMalformed, Field: field, Message: fmt.Sprintf(format, args...)}
}

// TooLarge refuses a field that is past its size limit.
func TooLarge(field, format string, args ...any) error {
	return &Error{Kind: KindTooLarge, Field: field, Message: fmt.Sprintf(format, args...)}
}

// NotFound says that the caller has no such thing. It reads the same whether
// the thing is missing or belongs to another account.
func NotFound(thing, id string) error {
	return &Error{Kind: KindNotFound, Message: fmt.Sprintf("%s %.140q was not found", thing, id)}
}

// Conflict refuses a request that the present state of things does not allow.
func Conflict(format string, args ...any) error {
	return &Error{Kind: KindConflict, Message: fmt.Sprintf(format, args...)}
}

// Stale refuses a form that would undo a change made after it was opened. field may be empty.
func Stale(field, format string, args ...any) error {
	return &Error{Kind: KindStale, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Unauthenticated refuses a caller who has not shown who they are.
func Unauthenticated(message string) error {
	return &Error{Kind: KindUnauthenticated, Message: message}
}

// Forbidden refuses a known caller whose role does not allow the action.
func Forbidden(format string, args ...any) error {
	return &Error{Kind: KindForbidden, Message: fmt.Sprintf(format, args...)}
}

// TooMany refuses a caller who must wait before trying again.
func TooMany(format string, args ...any) error {
	return &Error{Kind: KindTooMany, Message: fmt.Sprintf(format, args...)}
}

// Busy refuses a request that the server has no room for now.
func Busy(message string) error { return &Error{Kind: KindBusy, Message: message} }

// TooSlow refuses a request whose body stopped arriving.
func TooSlow(format string, args ...any) error {
	return &Error{Kind: KindTooSlow, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal of the given kind.
func Is(err error, kind Kind) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Kind == kind
}

// Refuses reports whether err is a refusal of any kind, and not an internal error.
func Refuses(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Under names the part of a larger input that a refusal's field is in. Any other error is returned as it is.
func Under(path string, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok || path == "" {
		return err
	}
	return &Error{refusal.Kind, strings.TrimSuffix(path+"."+refusal.Field, "."), refusal.Message}
}
