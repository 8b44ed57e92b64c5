package filter

// Verdict is the result of one filter on one event. It is stored as JSON with an
// event that the filter rejected.
type Verdict struct {
	Filter  string `json:"filter"`
	Matches bool   `json:"-"`
	// Error says why the filter gave no answer. That counts as no match.
	Error string `json:"error,omitempty"`
}

// Evaluate runs a filter on an event.
func Evaluate(expression string, e *Event) Verdict {
	matches, err := Matches(expression, e)
	if err != nil {
		return Verdict{Filter: expression, Error: err.Error()}
	}
	return Verdict{Filter: expression, Matches: matches}
}

// Late is what became of a filter that could not run at the publish, because a downgrade failed. It runs before the first request.
type Late string

// Passed, Refused and Failed are the filter's true, its false, and an error.
const (
	Passed  Late = "true"
	Refused Late = "false"
	Failed  Late = "error"
)

// Late gives the verdict without its texts.
func (v Verdict) Late() Late {
	switch {
	case v.Matches:
		return Passed
	case v.Error == "":
		return Refused
	}
	return Failed
}
