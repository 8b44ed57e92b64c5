package retrypolicy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestManualHasTheTableOfEveryBuiltInPolicy(t *testing.T) {
	t.Parallel()
	manual := testenv.ReadFile(t, "../../../docs/schedules.md")
	builtIn, err := retrypolicy.List(t.Context(), testenv.DB(t), keyset.Request{})
	if err != nil || len(builtIn.Items) != 3 {
		t.Fatalf("got %v, %v", builtIn, err)
	}
	for _, p := range builtIn.Items {
		var want strings.Builder
		fmt.Fprintf(&want, "### `%s`\n\n%s\n\n| Attempt | Wait before it | With jitter | After the event |\n|---|---|---|---|\n", p.Name, diagnosis.Rules(p.Policy))
		for _, row := range diagnosis.Schedule(p.Policy) {
			fmt.Fprintf(&want, "| %d | %s | %s | %s |\n", row.Attempt, row.Wait, row.Range, row.After)
		}
		if want.WriteString("\n"); !strings.Contains(manual, want.String()) {
			t.Errorf("docs/schedules.md lacks:\n%s", &want)
		}
	}
}
