package history

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// SentID is the event's webhook-id header.
func (e Event) SentID() string { return *cmp.Or(e.WebhookID, &e.ID) }

// WebhookIDs returns the operator's own id for each of the deliveries' events that has one, by the event's id.
func WebhookIDs(ctx context.Context, db *store.DB, scope auth.Scope, deliveries []Delivery) (map[string]string, error) {
	asked := store.ListWebhookIDsParams{AccountID: scope.Account()}
	for _, d := range deliveries {
		asked.EventIDs = append(asked.EventIDs, d.EventID)
	}
	ids := map[string]string{}
	err := db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListWebhookIDs(ctx, asked)
		for _, row := range rows {
			ids[row.ID] = row.WebhookID
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the events' webhook ids: %w", err)
	}
	return ids, nil
}

var (
	labelledWebhookID = regexp.MustCompile(`(?i)\b(?:webhook|svix)[-_ ]id["']?\s*[:=\s]\s*["']?([^\s"',;]+)`)
	longWord          = regexp.MustCompile(`\w[\w-]{6,}\w`)
)

// WebhookIDsIn returns what may be a webhook id in a text: that after its label in a header or a log line, or
// else the whole text, and each word of eight characters or more that has both letters and digits.
func WebhookIDsIn(typed string) []string {
	if labelled := labelledWebhookID.FindStringSubmatch(typed); labelled != nil {
		return labelled[1:]
	}
	words := slices.DeleteFunc(longWord.FindAllString(typed, 200), func(word string) bool {
		return !strings.ContainsFunc(word, unicode.IsDigit) || !strings.ContainsFunc(word, unicode.IsLetter)
	})
	return append(words, strings.Trim(strings.TrimSpace(typed), "\"'`"))
}
