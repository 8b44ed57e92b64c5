package importer_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/importer"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestNumericIDIsTheSameAsItsTextAndAnEmptyFileSaysSo(t *testing.T) {
	r := rig.New(t)
	var results []importer.Result
	run := func(file string) error {
		return importer.Run(t.Context(), r.Endpoints, r.Operator, strings.NewReader(file), func(result importer.Result) { results = append(results, result) })
	}
	const id, rest = "12345678901234567890", `, "account": "acme", "url": "https://example.com/hook", "format": "slack"}` + "\r\n"
	r.Must(run(`{"id": ` + id + rest + `{"id": "` + id + `"` + rest + `{"id": true` + rest))
	if results[0].ID != id || results[1].EndpointID != results[0].EndpointID || results[2].Refusal == nil || r.Count("endpoints WHERE format = 'slack'") != 1 {
		t.Errorf("got %+v", results)
	}
	for _, file := range []string{"", "\ufeff\r\n \n"} {
		if err := run(file); err == nil || !strings.Contains(err.Error(), "is empty") {
			t.Errorf("%q gives %v", file, err)
		}
	}
}

func TestSecondImportLeavesDeletedWhatACustomerDeleted(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	run := func() (ids []string) {
		lines := `{"id": 1, "account": "acme", "url": "https://example.com/1"}` + "\n" + `{"id": 2, "account": "acme", "url": "https://example.com/2"}`
		r.Must(importer.Run(t.Context(), r.Endpoints, r.Operator, strings.NewReader(lines), func(result importer.Result) {
			r.Must(result.Refusal)
			ids = append(ids, result.EndpointID)
		}))
		return ids
	}
	first, acme := run(), r.Account("acme")
	r.SetStatus(r.User(acme, "own@example.com", auth.Owner), first[0], endpoint.Deleted)
	r.SetStatus(acme, first[1], endpoint.Deleted)
	r.Must(r.DB.DeleteUnusedEndpoints(t.Context(), "acme"))
	if second := run(); second[0] != "deleted" || second[1] == first[1] || r.Count("endpoints WHERE status = 'active'") != 1 {
		t.Errorf("the second import gave %v", second)
	}
}
