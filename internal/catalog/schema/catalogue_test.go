package schema_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/testenv/seed"
)

// askAjv runs a script with the npm packages that `make test` puts in bin.
func askAjv[T any](t *testing.T, script string) (answer T) {
	t.Helper()
	var complaints strings.Builder
	node := exec.CommandContext(t.Context(), "node", "testdata/"+script)
	node.Stderr = &complaints
	printed, err := node.Output()
	if err == nil {
		err = json.Unmarshal(printed, &answer)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return answer
}

func TestGitHubsCatalogueLoadsAndEveryVerdictIsAjvs(t *testing.T) {
	t.Parallel()
	type eventType struct {
		Name     string
		Schema   json.RawMessage
		Examples []struct {
			Payload json.RawMessage
			Valid   bool
		}
	}
	const shares = 4 // all of it takes minutes under the race detector
	verdicts, share := map[bool]int{}, int(seed.Read(t)%shares)
	for n, e := range askAjv[[]eventType](t, "github.mjs") {
		for _, example := range e.Examples {
			verdicts[example.Valid]++
		}
		if n%shares != share {
			continue
		}
		s, err := schema.Compile(e.Schema)
		if err != nil {
			t.Errorf("%s: %v", e.Name, err)
			continue
		}
		fields, complete := s.Fields()
		if !complete && len(fields) < 400 {
			t.Errorf("%s: the list of fields ends after %d", e.Name, len(fields))
		}
		for i, example := range e.Examples {
			if got := check(s, string(example.Payload)); (got == "") != example.Valid {
				t.Errorf("%s, example %d: Ajv says %v, and we say %q", e.Name, i, example.Valid, got)
			} else if example.Valid {
				if problem := contradiction(fields, example.Payload); problem != "" {
					t.Errorf("%s, example %d: %s", e.Name, i, problem)
				}
			}
		}
	}
	if verdicts[true] != 281 || verdicts[false] != 420 {
		t.Errorf("the examples' verdicts are %v", verdicts)
	}
}

func TestFormatsTakeWhatAjvTakes(t *testing.T) {
	t.Parallel()
	type sample struct {
		Format, Value string
		Valid         bool
	}
	for _, c := range askAjv[[]sample](t, "formats.mjs") {
		value, _ := json.Marshal(c.Value)
		s := compile(t, `{"$schema": "http://json-schema.org/draft-07/schema#", "format": "`+c.Format+`"}`)
		if got := check(s, string(value)); (got == "") != c.Valid {
			t.Errorf("%s as %s: Ajv says %v, and we say %q", value, c.Format, c.Valid, got)
		}
	}
}
