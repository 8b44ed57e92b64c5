// Package seed gives tests their randomness, so that a run can be repeated.
package seed

import (
	"cmp"
	"flag"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Read returns the number in the environment variable SEED, or 1, and logs it.
func Read(t testing.TB) uint64 {
	t.Helper()
	text := cmp.Or(os.Getenv("SEED"), "1")
	seed, err := strconv.ParseUint(text, 10, 64)
	// Given 0, rapid would choose a seed of its own.
	if err != nil || seed == 0 {
		t.Fatalf("SEED is %q, and must be a whole number above 0", text)
	}
	t.Logf("SEED=%d", seed)
	return seed
}

// Check is rapid.Check with that seed. rapid takes its settings from flags, which
// the whole process shares, so two parallel tests must not call it.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{
		"rapid.seed":       strconv.FormatUint(Read(t), 10),
		"rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
