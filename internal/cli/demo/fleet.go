package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// otherAccounts is how many small sample accounts fill the fleet page.
const otherAccounts = 24

func otherID(n int) string { return fmt.Sprintf("sample-%02d", n+1) }

// otherSamples makes those accounts, and returns an endpoint for each. They have a past, and get no live events.
func (d *Demo) otherSamples(ctx context.Context) (samples []sampleEndpoint, err error) {
	for n := range otherAccounts {
		if _, _, err := account.Put(ctx, d.DB, d.operator, otherID(n), fmt.Sprintf("Sample customer %d", n+1), nil); err != nil {
			return nil, err
		}
		s := scenario{
			description: "Sample receiver", subscription: "order.*", eventTypes: []string{"order.created", "order.shipped"},
			pastInterval: time.Duration(3+n) * hour,
			pastOutcome: func(event, try int, _ time.Duration) attempt.Outcome {
				if try == 1 && n%4 == 1 && event%3 == 0 {
					return answered(http.StatusInternalServerError, 30)
				}
				return answered(http.StatusOK, 40+n)
			},
		}
		url := d.receivers.url + healthyPath
		if n == otherAccounts-1 {
			// Its oldest held event is near the end of its retention, and staff cannot read its URL's token.
			s.description, s.pausedFor, url = "Sample automation", 85*24*hour, url+"?hook=5amp1e7ok3nq8x"
		}
		samples = append(samples, sampleEndpoint{s, endpoint.Endpoint{ID: id.Endpoint.New(), URL: url}, otherID(n)})
	}
	return samples, nil
}
