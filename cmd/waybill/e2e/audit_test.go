package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestCollectorGetsEachEntryOnceBesideChangesAndRestarts(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(2, 1)
	writing, stopWriting := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stopWriting()
	for writer := range 6 {
		running.Go(func() {
			for n := 0; writing.Err() == nil; n++ {
				c.tryAPI(writing, n%2, "PUT", fmt.Sprintf("/accounts/shop%d", writer), fmt.Sprintf(`{"name": "Shop %d"}`, n))
			}
		})
	}

	seen, cursor := map[string]int{}, ""
	poll := func() (more bool) {
		var page struct {
			Data       []struct{ ID string }
			NextCursor string `json:"next_cursor"`
			HasMore    bool   `json:"has_more"`
		}
		if json.Unmarshal(c.tryAPI(t.Context(), len(seen)%2, "GET", "/audit?limit=20&cursor="+cursor, ""), &page) != nil {
			return true
		}
		for _, entry := range page.Data {
			seen[entry.ID]++
		}
		cursor = page.NextCursor
		return page.HasMore
	}
	collect := func() {
		goal := c.count("audit_log") + 200
		for deadline := time.Now().Add(time.Minute); len(seen) < goal; poll() {
			if time.Now().After(deadline) {
				t.Fatalf("the collector has %d of %d entries", len(seen), goal)
			}
		}
	}
	running.Go(func() { // a second collector numbers entries at the same time
		for writing.Err() == nil {
			c.tryAPI(writing, 1, "GET", "/audit?limit=1", "")
		}
	})

	collect()
	c.webs[0].kill()
	c.startMissing()
	collect()
	testenv.Must(t, syscall.Kill(postmasterOf(t, c.folder), syscall.SIGQUIT))
	_ = c.postgres.Stop() // waits for it, and may say that it had stopped
	testenv.Must(t, c.postgres.StartAgain(t.Context()))
	c.db.Pool.Reset()
	collect()
	stopWriting()
	running.Wait()
	testenv.Eventually(t, "the collector to have every entry", func() bool { return !poll() && len(seen) == c.count("audit_log") })
	for id, times := range seen {
		if times > 1 {
			t.Errorf("%s came %d times", id, times)
		}
	}
}

// tryAPI returns the body of a 2xx, or else nil after a pause. Any goroutine may call it.
func (c *cluster) tryAPI(ctx context.Context, web int, method, path, body string) []byte {
	base, _ := c.urls.Load(web)
	request, _ := http.NewRequestWithContext(ctx, method, fmt.Sprint(base, "/api/v1", path), strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+rig.APIKey)
	if response, err := c.client.Do(request); err == nil {
		defer response.Body.Close()
		if answer, err := io.ReadAll(response.Body); err == nil && response.StatusCode < http.StatusMultipleChoices {
			return answer
		}
	}
	time.Sleep(20 * time.Millisecond)
	return nil
}
