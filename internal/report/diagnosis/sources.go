package diagnosis

import (
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

// Sources are the addresses that requests come from, if the operator has stated them.
type Sources []string

const allowList = "If a firewall or an allow-list stands in front of it, let in our addresses: {}."

func mayBeFirewall(o attempt.Outcome) bool {
	return o.FailedWith(attempt.ConnectTimeout) || o.FailedWith(attempt.ReadTimeout) || o.HasStatus(http.StatusForbidden) && o.Refusal == nil
}

// Advice is the function of that name, with the addresses where a firewall may be the cause.
func (s Sources) Advice(to cloud.Kind, o attempt.Outcome) string {
	if len(s) == 0 || !mayBeFirewall(o) {
		return Advice(to, o)
	}
	return Advice(to, o) + " " + say(allowList, plain(strings.Join(s, ", "))).String()
}

// AddTo returns the finding with the addresses, where a firewall may be its cause.
func (s Sources) AddTo(f Finding) Finding {
	if len(s) > 0 && f.mayBeFirewall {
		f.Lines, f.mayBeFirewall = slices.Clip(f.Lines), false
		f.add(General, allowList, code(strings.Join(s, ", ")))
	}
	return f
}

// AddToAll is AddTo for each finding, in place.
func (s Sources) AddToAll(found []Finding) {
	for i, f := range found {
		found[i] = s.AddTo(f)
	}
}
