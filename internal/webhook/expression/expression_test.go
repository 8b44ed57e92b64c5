package expression

import (
	"fmt"
	"sync"
	"testing"

	"cel.dev/cel-go/common/types/ref"
)

func TestThePayloadIsNotParsedForAFilterOnTheType(t *testing.T) {
	e := NewEvent("a", nil)
	e.payload = func() ref.Val { t.Error("parsed"); return nil }
	if got, err := Matches(`type == "a" || payload.a`, e); !got {
		t.Error(err)
	}
}

func TestTheCacheStaysBoundedUnderConcurrentUse(t *testing.T) {
	for i := range Filter.maxPrograms {
		_ = Filter.cached(fmt.Sprint(i))
	}
	e := NewEvent("a", []byte(`{"amount": 150}`))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 200 {
				if got, err := Matches(fmt.Sprint("payload.amount > ", i), e); got != (i < 150) || err != nil {
					t.Errorf("%d: got %t, %v", i, got, err)
				}
			}
		})
	}
	if group.Wait(); len(Filter.programs) != Filter.maxPrograms {
		t.Errorf("the cache holds %d", len(Filter.programs))
	}
}
