package listen

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const tolerance = 5 * time.Minute

// verify checks the timestamp last, so that its error can say that the signature matched.
func verify(secrets []string, header http.Header, body []byte, now time.Time) error {
	for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
		if header.Get(name) == "" {
			return fmt.Errorf("the %s header is missing", name)
		}
	}
	seconds, err := strconv.ParseInt(header.Get("webhook-timestamp"), 10, 64)
	if err != nil {
		return errors.New("the webhook-timestamp header is not a Unix time in seconds")
	}
	signedAt, offered := time.Unix(seconds, 0), strings.Fields(strings.Join(header.Values("webhook-signature"), " "))
	signed := slices.ContainsFunc(secrets, func(secret string) bool {
		return signature.Verify(secret, header.Get("webhook-id"), signedAt, body, offered)
	})
	switch {
	case !signed:
		return errors.New("no signature matches: the secret is not this endpoint's, or the body was changed on the way")
	case now.Sub(signedAt) > tolerance:
		return fmt.Errorf("the signature matches, but its timestamp is %s old, and the limit is %s; send it afresh, or check the clock", now.Sub(signedAt).Round(time.Second), tolerance)
	case signedAt.Sub(now) > tolerance:
		return fmt.Errorf("the signature matches, but its timestamp is %s ahead, and the limit is %s; check the clock", signedAt.Sub(now).Round(time.Second), tolerance)
	}
	return nil
}
