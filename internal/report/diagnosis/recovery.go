package diagnosis

import (
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
)

func (e Endpoint) recovering() Finding {
	f := e.finding(Recovering, "", Watch, say("A recovery is running."))
	if wait := e.recoveryWait(); wait != nil {
		f.Headline = wait
	}
	return f
}

// recoveryWait says what keeps the endpoint's running recovery from going at its own rate. It is nil if nothing does.
func (e Endpoint) recoveryWait() Text {
	switch queue := e.Queue; {
	case queue.RecoveryID == nil:
		return nil
	case e.Health.Status == endpoint.Paused:
		return say("A recovery is held until the endpoint is resumed.")
	case queue.RecoveryHold != nil:
		return say("A recovery is waiting, because {}. It goes on when that ends.", whyHeld(*queue.RecoveryHold))
	case queue.AskedToWait:
		return say("A recovery is waiting until {}, because the endpoint asked for that with Retry-After.", second(*queue.RetryAfterUntil))
	case limit(queue) != "":
		return say("A recovery is running, and waits its turn: {}.", plain(limit(queue)))
	}
	return nil
}
