package migrations

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// maskPathTokens masks what looks like a token in every stored copy of a URL. The whole
// URLs of endpoints and callbacks are sealed beside these, and stay as they are.
func maskPathTokens(ctx context.Context, conn *pgx.Conn, _ *seal.Box) error {
	const namesAnEndpoint = `action ~ '(the endpoint|recovery of|signing secret of)$' OR action IN ('sent the event', 'sent the test event')`
	for _, m := range []masking{
		{"endpoints", "text", "true", []string{"url"}, each(maskURL)},
		{"deliveries", "text", "callback_url IS NOT NULL", []string{"callback_url"}, each(maskURL)},
		{"owed_sends", "bigint", "leased_url IS NOT NULL", []string{"leased_url"}, each(maskURL)},
		{"switched_off_endpoints", "bigint", "true", []string{"url"}, each(maskURL)},
		{"audit_log", "text", namesAnEndpoint, []string{"subject_name", "detail"}, each(maskWords)},
		{"alert_mails", "bigint", "true", []string{"subject", "body"}, each(maskFirstLine)},
		{"events", "text", "account_id = '_operator' AND type ~ '^(endpoint|delivery)\\.'", []string{"payload"}, each(maskAlert)},
		{"attempts", "text", "true", []string{"url", "location", "error", "response_prefix"}, attemptMasker()},
	} {
		for after := new(""); after != nil; {
			err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) (err error) {
				after, err = m.batch(ctx, tx, *after)
				return err
			})
			if err != nil {
				return fmt.Errorf("masking the URLs in %s: %w", m.table, err)
			}
		}
	}
	return nil
}

// masking is the rows of one table that may hold a URL. mask changes a row's values in place.
type masking struct {
	table, idType, where string
	columns              []string
	mask                 func(values [][]byte)
}

// batch masks the next rows after an id. It returns the last id that it read, or nil at the end.
func (m masking) batch(ctx context.Context, tx pgx.Tx, after string) (last *string, err error) {
	if after == "" && m.idType == "bigint" {
		after = "0"
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf("SELECT t.id::text, %s FROM %s t WHERE t.id > $1::text::%s AND (%s) ORDER BY t.id LIMIT 5000",
		strings.Join(m.columns, ", "), m.table, m.idType, m.where), after)
	id, values := "", make([][]byte, len(m.columns))
	scans := []any{&id}
	for i := range values {
		scans = append(scans, &values[i])
	}
	ids, changed := []string{}, make([][][]byte, len(m.columns))
	_, err = pgx.ForEachRow(rows, scans, func() error {
		last = &id
		masked := slices.Clone(values)
		m.mask(masked)
		if !slices.EqualFunc(masked, values, bytes.Equal) {
			ids = append(ids, id)
			for i, value := range masked {
				changed[i] = append(changed[i], bytes.Clone(value))
			}
		}
		return nil
	})
	if err != nil || len(ids) == 0 {
		return last, err
	}
	return last, m.save(ctx, tx, ids, changed)
}

func (m masking) save(ctx context.Context, tx pgx.Tx, ids []string, columns [][][]byte) error {
	var sets, arrays []string
	args := []any{ids}
	for i, name := range m.columns {
		value := "convert_from(masked." + name + ", 'UTF8')"
		if name == "payload" || name == "response_prefix" {
			value = "masked." + name
		}
		sets, arrays, args = append(sets, name+" = "+value), append(arrays, fmt.Sprintf("$%d::bytea[]", i+2)), append(args, columns[i])
	}
	var b pgx.Batch
	b.Queue("SELECT set_config('waybill.redacting', 'on', true), set_config('enable_seqscan', 'off', true)")
	if m.table == "events" {
		b.Queue("ALTER TABLE events DISABLE TRIGGER only_erasure")
	}
	b.Queue(fmt.Sprintf("UPDATE %s t SET %s FROM unnest($1::text[], %s) masked (id, %s) WHERE t.id = ANY(ARRAY[masked.id::%s])",
		m.table, strings.Join(sets, ", "), strings.Join(arrays, ", "), strings.Join(m.columns, ", "), m.idType), args...)
	if m.table == "events" {
		b.Queue("ALTER TABLE events ENABLE TRIGGER only_erasure")
	}
	return tx.SendBatch(ctx, &b).Close()
}

func each(mask func([]byte) []byte) func([][]byte) {
	return func(values [][]byte) {
		for i, value := range values {
			if len(value) > 0 { // or an empty text could come back as NULL
				values[i] = mask(value)
			}
		}
	}
}

func maskURL(url []byte) []byte { return []byte(netpolicy.Mask(string(url))) }

// urlWord matches a URL in a sentence, with or without its scheme.
var urlWord = regexp.MustCompile(`\S+/\S+`)

func maskWords(text []byte) []byte { return urlWord.ReplaceAllFunc(text, maskURL) }

// maskFirstLine spares the links to the portal, further down in an alert's mail.
func maskFirstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return append(maskWords(line), text[len(line):]...)
}

var alertURL = regexp.MustCompile(`"url":"(?:[^"\\]|\\.)*"`)

func maskAlert(payload []byte) []byte {
	return alertURL.ReplaceAllFunc(payload, func(field []byte) []byte {
		const name = `"url":`
		var url string
		if json.Unmarshal(field[len(name):], &url) != nil || netpolicy.Mask(url) == url {
			return field
		}
		masked, _ := json.Marshal(netpolicy.Mask(url)) // a string always marshals
		return append([]byte(name), masked...)
	})
}

// attemptMasker masks an attempt's URL, and its tokens wherever the receiver repeated them.
func attemptMasker() func([][]byte) {
	const remembered = 10_000
	masks := map[string][]byte{}
	return func(values [][]byte) {
		url, location := string(values[0]), values[1]
		if masks[url] == nil {
			if len(masks) == remembered {
				clear(masks)
			}
			masks[url] = maskURL(values[0])
		}
		values[0] = masks[url]
		if location != nil {
			values[1] = maskURL(location)
		}
		for i := 1; i < len(values) && string(values[0]) != url; i++ {
			if values[i] != nil {
				values[i] = maskCutToken(netpolicy.MaskIn(string(values[i]), url), url, string(values[0]))
			}
		}
	}
}

// maskCutToken masks the start of a token at which a text was cut off.
func maskCutToken(text, url, masked string) []byte {
	at := strings.LastIndexAny(text, " \t\n/?&=\"'<>") + 1
	if last := text[at:]; len(last) >= len(netpolicy.Masked) && strings.Contains(url, last) && !strings.Contains(masked, last) {
		text = text[:at] + netpolicy.Masked
	}
	return []byte(text)
}
