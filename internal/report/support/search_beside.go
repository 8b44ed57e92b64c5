package support

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// An account's name is looked for in runs of up to longestName words, among the first wordsRead.
	longestName, wordsRead = 5, 40
	// A guess at a part of an account's name needs shortestGuess bytes.
	shortestGuess = 3
)

// split is a text taken as an account's id or name, and something to look for in that account.
type split struct {
	account, rest string
	// inside is true if the name stands in the middle of the text, where it may be just a word.
	inside bool
}

// splitsOf lists the longest names first. The rest must identify something, unless the name
// opens the text: "acme Ann Lee" is a search, and "the test failed" is not one in the account test.
func splitsOf(text string) (splits []split) {
	words := strings.Fields(text)
	for size := min(longestName, len(words)-1); size > 0; size-- {
		for at := 0; at+size <= min(len(words), wordsRead); at++ {
			name := strings.Trim(strings.Join(words[at:at+size], " "), `"'“”()[]<>,;:`)
			rest := strings.Join(slices.Concat(words[:at], words[at+size:]), " ")
			if at == 0 || history.HasIdentifier(rest) {
				splits = append(splits, split{name, rest, at > 0 && at+size < len(words)})
			}
		}
	}
	return splits
}

// byAccountBeside reads a text such as "acme 10482". Of "Acme Test 10482" it takes Acme Test, and not Acme too.
func (f finder) byAccountBeside(ctx context.Context, text string) error {
	splits := splitsOf(text)
	named, err := f.q.FindAccountsNamed(ctx, each.Map(splits, func(s split) string { return s.account }))
	if err != nil {
		return fmt.Errorf("finding the accounts that a text names: %w", err)
	}
	var taken []string
	for _, row := range named {
		s := splits[row.Place-1]
		if slices.ContainsFunc(taken, func(longer string) bool { return longer != s.account && strings.Contains(longer, s.account) }) {
			continue
		}
		taken = append(taken, s.account)
		f.add(Hit{Why: "Its id or name matches", Text: s.rest, Guess: s.inside}, row.ID)
	}
	return nil
}

// byAddressBeside is byAddress, which also takes what stands beside the addresses, as in "ann@example.com 10482".
func (f finder) byAddressBeside(ctx context.Context, text string) error {
	return f.withRest(withoutAddresses(text), func(inner finder) error { return inner.byAddress(ctx, text) })
}

// withRest has the accounts that find adds searched for rest, if that identifies something.
func (f finder) withRest(rest string, find func(finder) error) error {
	inner := finder{f.q, f.box, f.staffID, map[string]Hit{}}
	if err := find(inner); err != nil {
		return err
	}
	for account, hit := range inner.hits {
		if history.HasIdentifier(rest) {
			hit.Focus, hit.Text = "", rest
		}
		f.add(hit, account)
	}
	return nil
}

// byEventName looks in every account's indexes for a webhook id, an idempotency key or a subject.
// One event is put in focus. An account with several gets a search, which shows them all.
func (f finder) byEventName(ctx context.Context, text string) error {
	names := history.NamesIn(text)
	keyed, err := f.q.FindEventsByKey(ctx, names)
	if err != nil {
		return fmt.Errorf("finding events by key: %w", err)
	}
	subjects, err := f.q.FindAccountsBySubject(ctx, store.FindAccountsBySubjectParams{Names: names, StaffID: f.staffID})
	if err != nil {
		return fmt.Errorf("finding events by subject: %w", err)
	}
	found := map[string]Hit{}
	for _, row := range keyed {
		hit := Hit{Why: "An event has this " + row.Kind, Focus: row.ID}
		if other, several := found[row.AccountID]; several && other.Focus != row.ID {
			hit = Hit{Why: "Several events have this key or webhook id", Text: text}
		}
		found[row.AccountID] = hit
	}
	for _, row := range subjects {
		found[row.AccountID] = Hit{Why: "Events have this subject", Text: row.Subject}
	}
	for account, hit := range found {
		switch listed, known := f.hits[account]; {
		case listed.Text != "":
			listed.Why = hit.Why // its search finds these events too
			f.hits[account] = listed
		case !known || hit.Focus != "": // one event says more than the account or the endpoint that the text also names
			f.hits[account] = hit
		}
	}
	return nil
}

// byGuess is for when nothing else matches. It tries the domain of an address, and then
// the first word as a host or as a part of an account's name, as in "widgets 10482".
func (f finder) byGuess(ctx context.Context, text string) error {
	err := f.withRest(withoutAddresses(text), func(inner finder) error {
		for _, email := range emailsIn(text) {
			if err := inner.byHost(ctx, email[strings.LastIndexByte(email, '@')+1:]); err != nil {
				return err
			}
		}
		return nil
	})
	first, rest, _ := strings.Cut(text, " ")
	if err != nil || len(f.hits) > 0 || len(first) < shortestGuess || !history.HasIdentifier(rest) {
		return err
	}
	named, err := f.q.FindAccountsByName(ctx, first)
	if err != nil {
		return fmt.Errorf("finding accounts by name: %w", err)
	}
	f.add(Hit{Why: "Its id or name has " + first + " in it", Text: strings.TrimSpace(rest), Guess: true}, named...)
	return f.withRest(strings.TrimSpace(rest), func(inner finder) error { return inner.byHost(ctx, first) })
}
