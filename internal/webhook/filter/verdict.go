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
