package sender

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Go has no type for these errors, so they are known by their words. A test fails when Go's source no longer has them.
const (
	cannotRetry   = "http2: Transport: cannot retry err ["
	goneAway      = "http2: Transport received Server's graceful shutdown GOAWAY"
	refusedAtOnce = "http2: Transport received GOAWAY from server ErrCode:"
	streamReset   = "stream error: stream ID "
	refusedStream = "REFUSED_STREAM"
	fromPeer      = "received from peer"
	// adviceToProgrammers ends some HTTP/2 errors. A customer can do nothing with it.
	adviceToProgrammers = "; define Request.GetBody to avoid this error"
)

// certificateAlerts are the TLS alerts that are about our certificate.
var certificateAlerts = []string{
	"certificate required", "bad certificate", "expired certificate", "revoked certificate",
	"unsupported certificate", "unknown certificate", "unknown certificate authority",
}

// unprocessed is anchored, so that no text from the receiver can match.
var unprocessed = regexp.MustCompile("^" + regexp.QuoteMeta(cannotRetry) + "(" + goneAway + "|" + streamReset + `\d+; ` + refusedStream + "; " + fromPeer + `)\]`)

// turnedAway recognises a stream past a GOAWAY's last, or a refused one. By RFC 9113, section 8.7, neither was processed.
func turnedAway(err error) bool { return unprocessed.MatchString(err.Error()) }

// streamError has the fields of net/http's own, which errors.As converts to any such type.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (e streamError) Error() string { return fmt.Sprint("HTTP/2 stream error ", e.Code) }

// refusesHTTP2 recognises HTTP_1_1_REQUIRED, which IIS and Apache send on a path that takes a
// client certificate, and a GOAWAY with an error before the connection's first stream.
func refusesHTTP2(err error) bool {
	const http11Required = 0xd
	reset, _ := errors.AsType[streamError](err)
	return reset.Code == http11Required || strings.HasPrefix(err.Error(), refusedAtOnce)
}

// isHTTP2Violation recognises the error for a peer that broke the protocol, or
// sent headers far past the limit. net/http does not export its type, but it is
// the only error there that is a bare 32-bit code.
func isHTTP2Violation(err error) bool {
	return reflect.TypeOf(err).Kind() == reflect.Uint32
}

func refusesClient(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && slices.Contains(certificateAlerts, strings.TrimPrefix(alert.Err.Error(), "tls: "))
}
