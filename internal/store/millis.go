package store

import "time"

// Millis gives an optional duration as its column holds it.
func Millis[T int32 | int64](d *time.Duration) *T {
	if d == nil {
		return nil
	}
	return new(T(d.Milliseconds()))
}

// Duration is the inverse of Millis.
func Duration[T int32 | int64](ms *T) *time.Duration {
	if ms == nil {
		return nil
	}
	return new(time.Duration(*ms) * time.Millisecond)
}

// Seconds reads a span that a query gives in seconds.
func Seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
