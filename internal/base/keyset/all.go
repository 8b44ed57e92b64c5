package keyset

// All fetches every page of a list. Use it only where the length is bounded.
func All[T any](list func(Request) (Page[T], error)) ([]T, error) {
	var all []T
	for request := (Request{Limit: MaxLimit}); ; {
		page, err := list(request)
		all = append(all, page.Items...)
		request.Cursor = page.Next
		if page.Next == "" {
			return all, err
		}
	}
}
