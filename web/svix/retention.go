package svix

import (
	"time"

	"github.com/waybill-project/waybill/internal/identity/account"
)

// retention is how long a message would be kept. The account is read only for one that asks for a period.
func (s *server) retention(c *call, in messageIn) (time.Duration, error) {
	if in.RetentionHours == nil && (in.RetentionDays == nil || *in.RetentionDays == unaskedRetentionDays) {
		return s.EventRetention, nil
	}
	return account.Retention(c.ctx, s.DB, c.operator, c.account, s.EventRetention)
}
