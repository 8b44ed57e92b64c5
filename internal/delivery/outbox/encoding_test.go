package outbox_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestTextThatAnotherEncodingLacksHoldsUpNoOtherRow(t *testing.T) {
	for encoding, c := range map[string]struct{ zoe, unreadable, cause string }{
		"SQL_ASCII": {`Zo\303\253`, `\353`, `must be one of "?????"`},
		"WIN1252":   {`Zo\353`, `\235`, `must be one of "\u0142\u20ac"`},
	} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			s := sceneAt(t, testenv.EncodedDatabaseURL(t, encoding))
			s.API.Do("PUT", "/api/v1/event-types/priced", `{"validation": "reject", "schema": {"enum": ["ł€"]}}`).Want(201)
			s.run(insert + `SELECT 'acme', 'a', CASE WHEN n % 300 = 1 THEN E'"` + c.unreadable + `"' ELSE E'"` + c.zoe + `"' END FROM generate_series(1, 600) n`)
			s.run(insert + `VALUES (E'z` + c.unreadable + `', 'a', '1'), ('acme', 'priced', '1')`)
			s.drain(s.url)
			s.awaitDrained()
			if all, whole := s.Count("events"), s.CountPayload(`"Zoë"`); all != 598 || whole != all {
				t.Errorf("%d events, of which %d have their payload; want 598", all, whole)
			}
			table, err := outbox.Open(s.url, s.DB)
			s.Must(err)
			defer table.Close()
			rows, err := table.Refused(t.Context(), 10)
			if s.Must(err); len(rows) != 4 || !strings.Contains(rows[0].Error, c.cause) || rows[1].Account != "z?" {
				t.Fatalf("the refused rows are %+v", rows)
			}
			for _, row := range rows[1:] {
				if !strings.Contains(row.Error, "cannot be read as UTF-8") {
					t.Errorf("%+v", row)
				}
			}
		})
	}
}
