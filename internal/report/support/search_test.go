package support_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/support"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestFailingAccountsAreListedBeforeTheNewestHoweverOldTheyAre(t *testing.T) {
	r, url := rig.New(t), rig.NewReceiver(t).URL
	add := func(account string, attempts ...rig.Past) string {
		scope := r.Account(account)
		e := r.Endpoint(scope, url)
		r.PublishPast(scope, e.ID, "a", "1", 100*time.Hour, attempts...)
		return e.ID
	}
	failed := rig.Past{Status: 500, Ago: time.Hour}
	add("two", failed)
	add("two", failed)
	add("one", failed)
	add("mended", failed, rig.Past{Status: 200})
	add("quiet", rig.Past{Status: 500, Ago: 80 * time.Hour})
	r.SetStatus(r.Account("paused"), add("paused", failed), endpoint.Paused)
	r.Exec("INSERT INTO accounts (id, name, created_at) SELECT n, '', now() + n * interval '1 second' FROM generate_series(1, 60) n")

	hits, err := support.Search(t.Context(), r.DB, r.Box, auth.CommandLine(), "")
	r.Must(err)
	var got []string
	for _, hit := range hits {
		got = append(got, fmt.Sprint(hit.AccountID, ":", hit.Failing))
	}
	want := []string{"two:2", "one:1"}
	for n := 60; len(want) < 50; n-- {
		want = append(want, fmt.Sprint(n, ":0"))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	r.CheckCaches()
}

func TestSearchTellsApartURLsThatDifferOnlyInTheirTokens(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Endpoint(r.Account("first"), "https://example.com/with/key/one")
	wanted := r.Endpoint(r.Account("second"), "https://example.com/with/key/two")
	hits, err := support.Search(t.Context(), r.DB, r.Box, auth.CommandLine(), "It is https://example.com/with/key/two")
	r.Must(err)
	hits = slices.DeleteFunc(hits, func(h support.Hit) bool { return h.Focus == "" })
	if len(hits) != 1 || hits[0].Focus != wanted.ID {
		t.Errorf("the URL is that of %v", hits)
	}
}
