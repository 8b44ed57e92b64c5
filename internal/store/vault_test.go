package store_test

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

func boxOf(own string, other ...string) *seal.Box {
	box, _ := seal.New(own)
	for _, key := range other {
		box.Other, _ = seal.New(key)
	}
	return box
}

func TestPayloadsOpenThroughEachStepOfAChangeOfKey(t *testing.T) {
	t.Parallel()
	url := testenv.DatabaseURL(t)
	db := testenv.Open(t, url, 1)
	start := func(box *seal.Box) *vault.Vault {
		t.Helper()
		testenv.Must(t, db.Unlock(t.Context(), box))
		return db.Vault()
	}
	opens := func(v *vault.Vault, sealed []byte) bool {
		got, err := v.Open("evt_1", sealed)
		return err == nil && string(got) == "1"
	}
	digest := sha256.Sum256(nil)

	first := start(boxOf("old"))
	start(boxOf("old", "mistyped"))
	slip := start(boxOf("mistyped too", "old")).Seal("evt_1", []byte("1"))
	prepared, swapped := start(boxOf("old", "new")), start(boxOf("new", "old"))
	before, after := first.Seal("evt_1", []byte("1")), swapped.Seal("evt_1", []byte("1"))
	if !opens(prepared, after) || !opens(swapped, before) || opens(first, after) {
		t.Error("each process with both keys must open both payloads, and one that began before the change only its own")
	}
	if givenUp := start(boxOf("old")); !opens(givenUp, after) || !opens(givenUp, slip) {
		t.Error("giving the change up loses a payload")
	}
	if err := db.Unlock(t.Context(), boxOf("new")); err == nil || !strings.Contains(err.Error(), "WAYBILL_OTHER_SECRET_KEY") {
		t.Errorf("half way, the new key alone gives %v", err)
	}

	if count, err := db.ResealDataKeys(t.Context(), boxOf("new", "old")); count != 4 || err != nil {
		t.Fatalf("%d keys were written: %v", count, err)
	}
	if err := db.Unlock(t.Context(), boxOf("old")); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("once the data keys are under the new key, the old one alone gives %v", err)
	}
	testenv.Must(t, db.SetKeyCheck(t.Context(), boxOf("new").Check()))
	last := start(boxOf("new"))
	if !opens(last, before) || !opens(last, after) || !opens(last, slip) || !bytes.Equal(last.SealDigest("k", digest[:]), first.SealDigest("k", digest[:])) {
		t.Error("the new key alone does not open what is stored, or gives another digest")
	}
	if err := db.Unlock(t.Context(), boxOf("old")); err == nil {
		t.Error("the old key still opens the data keys")
	}
}

func TestProcessesThatStartTogetherShareOneDataKey(t *testing.T) {
	t.Parallel()
	url := testenv.DatabaseURL(t)
	var starts errgroup.Group
	pools := []*store.DB{testenv.Open(t, url, 1), testenv.Open(t, url, 1), testenv.Open(t, url, 1), testenv.Open(t, url, 1)}
	for _, db := range pools {
		starts.Go(func() error { return db.Unlock(t.Context(), boxOf("one")) })
	}
	testenv.Must(t, starts.Wait())
	for _, db := range pools {
		_, err := pools[0].OpenPayload("evt_1", nil, db.Vault().Seal("evt_1", []byte("1")))
		testenv.Must(t, err)
	}
}
