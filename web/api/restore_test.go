package api_test

import (
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) publishTicks(n int) (ids []string) {
	for range n {
		ids = append(ids, s.publish("tick", "1").ID)
	}
	return ids
}

// poll follows the feed to its end.
func (s scene) poll(cursor string) (ids []string, next string) {
	for more := true; more; {
		page := site.JSON[feedJSON](s.API.Get(acme + "/feed?limit=10&cursor=" + cursor).Want(200))
		for _, event := range page.Data {
			ids = append(ids, event.ID)
		}
		cursor, more = page.NextCursor, page.HasMore
	}
	return ids, cursor
}

func TestFeedMissesNoEventAfterARestore(t *testing.T) {
	s := newScene(t)
	s.publishTicks(3)
	restore := testenv.Backup(t, s.DB)
	s.publishTicks(20)
	_, cursor := s.poll("")

	// The same dump is restored again and again, with more, no and fewer events after it.
	for _, n := range []int{25, 0, 5} {
		restore()
		want := s.publishTicks(n)
		var got []string
		if got, cursor = s.poll(cursor); !slices.Equal(got, want) {
			t.Errorf("of %d events after a restore, the cursor gave %d: %q", n, len(got), got)
		}
	}
}

func TestFeedGoesOnWhenRetentionHasRemovedTheCursorsEvent(t *testing.T) {
	s := newScene(t)
	s.publishTicks(3)
	_, cursor := s.poll("")
	s.DeleteEvents("true")
	_, cursor = s.poll(cursor)
	want := s.publishTicks(2)
	if got, _ := s.poll(cursor); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFeedRefusesACursorFromBeforeARestoreOntoASlowClock(t *testing.T) {
	s := newScene(t)
	restore := testenv.Backup(t, s.DB)
	s.Exec("UPDATE event_counters SET last_sequence = extract(epoch FROM now() + interval '1 hour') * 1e6")
	s.publishTicks(1)
	_, cursor := s.poll("")
	restore()
	s.publishTicks(1)
	s.refuses("the cursor", 422, "restored from a backup; poll again without a cursor", func() site.Response {
		return s.API.Get(acme + "/feed?cursor=" + cursor)
	})
}
