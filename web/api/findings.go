package api

import "github.com/waybill-project/waybill/internal/report/diagnosis"

// Finding is what the portal says about a delivery or an endpoint.
type Finding struct {
	Kind     string `json:"kind" doc:"What happened, such as needs_fix or queue_blocked. More kinds may be added"`
	NextStep string `json:"next_step" doc:"nothing, wait, fix, replay, recover, watch, resume, enable, edit, upgrade or send_elsewhere. More may be added"`
	Message  string `json:"message" doc:"The finding in words, with its evidence"`
}

func fromFinding(f diagnosis.Finding) Finding {
	return Finding{string(f.Kind), string(f.Step), f.String()}
}
