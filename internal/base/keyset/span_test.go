package keyset

import "testing"

func TestScanThatFindsNothingStopsShortAndGoesOnFromThere(t *testing.T) {
	const rows, wanted = maxScanned + 100, maxScanned + 50
	scan := Scan[int64]{
		Read: func(s Span) (found []int64, _ error) {
			for n := s.After.Number + 1; n <= rows && len(found) < int(s.Limit); n++ {
				found = append(found, n)
			}
			return found, nil
		},
		Key: func(n int64) Key { return Key{Number: n} }, Keep: func(n int64) bool { return n == wanted },
		Size: func(int64) int { return 0 }, MaxBytes: 1, Batch: 500,
	}
	page := func(cursor string) Run[int64] {
		span, err := Request{Cursor: cursor}.Span(true)
		run, runErr := scan.Run(span)
		if err != nil || runErr != nil {
			t.Fatal(err, runErr)
		}
		return run
	}
	first := page("")
	if len(first.Items) != 0 || !first.More || first.Last.Number != maxScanned {
		t.Fatalf("the first page is %+v", first)
	}
	if second := page(first.Last.Cursor()); len(second.Items) != 1 || second.More {
		t.Errorf("the second page is %+v", second)
	}
}
