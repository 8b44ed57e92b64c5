package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func mebibyte(mark int) string {
	return fmt.Sprintf(`"%02d%s"`, mark, strings.Repeat("x", 1<<20-4))
}

func TestAllSendsOfAnEventShareOneCopyOfItsPayload(t *testing.T) {
	s := newScene(t, 1, never)
	ids := []string{s.endpoint}
	for range 99 {
		ids = append(ids, s.Endpoint(s.scope, s.receiver.URL).ID)
	}
	const size = 2 * sendqueue.InlineBytes
	for range 2 {
		s.Publish(s.scope, "a", strings.Repeat("1", size))
	}
	committer := worker.NewCommitter(t.Context(), s.DB)
	leases, bytes, err := committer.Hold(ids...)
	if s.Must(err); len(leases) != 200 || bytes != 2*size {
		t.Errorf("%d leases hold %d bytes, want 200 and %d", len(leases), bytes, 2*size)
	}
	copies := map[*byte]bool{}
	for _, l := range leases {
		body, err := committer.Payload(l)
		s.Must(err)
		copies[&body[0]] = true
	}
	if len(copies) != 2 {
		t.Errorf("there are %d copies of two payloads", len(copies))
	}
}

func TestAccountHoldsHalfOfThePayloadBytesAtMostAndTheRestFollow(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 1, never, hold)
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "own", retrypolicy.Spec{DelaysSeconds: []float64{never}, MaxAttempts: 1, TimeoutSeconds: new(60.0)})
	s.Must(err)
	s.edit(endpoint.Fields{MaxInFlight: new(256)})
	for i := range 40 {
		s.Publish(s.scope, "a", mebibyte(i))
	}
	s.StartWorker()
	s.receiver.Wait(16)

	other, otherReceiver := s.Account("other"), rig.NewReceiver(t)
	s.Endpoint(other, otherReceiver.URL)
	s.Publish(other, "a", mebibyte(99))
	if got := otherReceiver.Wait(1)[0].Body; string(got) != mebibyte(99) {
		t.Errorf("the other account's receiver got %d bytes that differ", len(got))
	}
	if n := s.Count("owed_sends WHERE account_id = 'acme' AND leased_until IS NOT NULL"); n > 32 {
		t.Errorf("the account has %d MiB in flight, want at most 32 of 64", n)
	}

	release()
	s.WaitIdle()
	s.wantRequests(40)
	if n := s.Count("attempts WHERE status = 200"); n != 41 || s.Count("attempts") != n {
		t.Errorf("%d of %d attempts succeeded, want 41", n, s.Count("attempts"))
	}
}
