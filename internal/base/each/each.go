// Package each has what the standard library's slices lacks.
package each

// Map converts every item. The result is never nil, so JSON and SQL take it as an empty list.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
