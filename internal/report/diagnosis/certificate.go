package diagnosis

import (
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
)

// warnBeforeExpiry is how long before a certificate runs out that the portal says so.
const warnBeforeExpiry = 14 * 24 * time.Hour

func (e Endpoint) expiringCertificates() (found []Finding) {
	if e.Health.Status == endpoint.Disabled {
		return nil
	}
	soon := func(t *time.Time) bool { return t != nil && t.Sub(e.Now) < warnBeforeExpiry }
	if at := e.Endpoint.Credentials.TLS.Expires(); soon(at) {
		f := e.finding(CertificateExpiring, "", Edit, say("Its client certificate expires at {}.", minute(*at)))
		if at.Before(e.Now) {
			f.Headline = say("Its client certificate expired at {}.", minute(*at))
		}
		f.add(General, "A server that checks it refuses us from then on. Give the endpoint a new certificate.")
		found = append(found, f)
	}
	// Once the date has passed, an attempt either fails or sees a new certificate.
	if at := e.CertificateExpires; soon(at) && at.After(e.Now) && !e.Endpoint.Callback {
		f := e.finding(CertificateExpiring, "", Fix, say("The certificate that your server last showed us expires at {}.", minute(*at)))
		f.add(General, "Deliveries fail from then on, unless it is renewed. If it has been, this goes once we next connect.")
		found = append(found, f)
	}
	return found
}
