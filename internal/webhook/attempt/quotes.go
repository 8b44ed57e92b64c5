package attempt

// MapQuotes returns the outcome with a function applied to each text that can repeat a part of the
// payload. Those are sealed at rest, and go with an erasure: EraseReplies names the same ones.
func (o Outcome) MapQuotes(change func(string) string) Outcome {
	if o.FailedWith(Transform) || o.FailedWith(InvalidResponse) {
		o.Error = new(change(*o.Error))
	}
	if o.Location != nil {
		o.Location = new(change(*o.Location))
	}
	if o.ResponsePrefix != nil {
		o.ResponsePrefix = append([]byte{}, change(string(o.ResponsePrefix))...)
	}
	return o
}
