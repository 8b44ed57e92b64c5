package diagnosis

import "github.com/waybill-project/waybill/internal/report/incident"

// together says what other endpoints did in an incident.
func together(i incident.Incident) Text {
	switch i.Symptom {
	case incident.NoResponse:
		return say("At about {}, many unrelated endpoints stopped responding to us.", minute(i.BeganAt))
	case incident.Rejected:
		return say("At about {}, many unrelated endpoints began to reject our {} events.", minute(i.BeganAt), plain(i.Name))
	}
	return say("Other endpoints on {} began to fail at about the same time, so this looks like an outage of that host.", code(i.Name))
}

// blame adds an incident, which may be nil, to a finding. If the incident is ours, so is the verdict.
func (f *Finding) blame(i *incident.Incident) {
	switch {
	case i == nil:
	case i.Ours():
		f.Verdict = Ours
		f.addAfter(Cause, together(*i), "So the fault is probably ours, and not your server's.")
	default:
		f.Lines = append(f.Lines, Line{General, together(*i)})
	}
}
