package mail

import (
	"errors"
	"regexp"

	gomail "github.com/wneessen/go-mail"
)

var (
	// The enhanced status codes of RFC 3463 that blame the recipient's address or
	// mailbox, or the message's size or content.
	messageStatus = regexp.MustCompile(`\b5\.(1\.([1-46]|10)|2\.[1-4]|3\.4|6\.\d+)\b`)
	// Those that blame the sender's address, the server, its network, the protocol or a policy.
	serverStatus = regexp.MustCompile(`\b5\.(1\.[78]|[3457]\.\d+)\b`)
	// Many servers give no such code, and say it in words.
	serverWords = regexp.MustCompile(`(?i)relay|rcpthosts|auth|log ?in|sender|\bfrom\b|helo|ehlo|tls|verif|client|access denied|quota|limit|blocked`)
	// An address such as author@example.com must not be read as one of those words.
	quotedAddress = regexp.MustCompile(`\S*@\S*`)
)

// Permanent reports whether sending the same message again is of no use: a
// recipient is unreadable, or the server refused that recipient or message for good.
//
// Servers also put off refusing the client or the sender until they are given a
// recipient. The operator can mend those, so in doubt a refusal is not permanent.
func Permanent(err error) bool {
	refusal, ok := messageRefusal(err)
	if !ok {
		return errors.Is(err, errRecipient)
	}
	// The other codes are about commands and logins.
	if code := refusal.ErrorCode(); code < 550 && code != 501 || code > 559 {
		return false
	}
	text := quotedAddress.ReplaceAllString(refusal.Error(), "")
	return messageStatus.MatchString(text) || !serverStatus.MatchString(text) && !serverWords.MatchString(text)
}

// ServerFault reports whether a send failed in a way that any other message would
// have too: at the connection, the greeting, TLS, the login or the sender's address.
func ServerFault(err error) bool {
	_, refused := messageRefusal(err)
	return err != nil && !refused && !errors.Is(err, errRecipient)
}

// messageRefusal finds the server's answer to a recipient or to the message's content.
func messageRefusal(err error) (*gomail.SendError, bool) {
	refusal, ok := errors.AsType[*gomail.SendError](err)
	return refusal, ok && (refusal.Reason == gomail.ErrSMTPRcptTo || refusal.Reason == gomail.ErrSMTPDataClose)
}
