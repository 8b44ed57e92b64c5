package browser

import (
	"os"
	"path/filepath"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Violations runs axe-core on the page, for WCAG 2.2 AA and its best practices.
func (p *Page) Violations() []string {
	p.t.Helper()
	if !Eval[bool](p, `"axe" in window`) {
		source, err := os.ReadFile(filepath.Join(testenv.Root(p.t), "bin/node_modules/axe-core/axe.min.js"))
		if err != nil {
			p.t.Fatalf("axe-core is missing (%v); run `make test`, which installs it", err)
		}
		Eval[bool](p, "(() => {"+string(source)+"\n; return true})()")
	}
	return Eval[[]string](p, `axe.run({preload: false, resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then(
		(result) => result.violations.map((v) => v.id + ": " + v.nodes[0].html.slice(0, 200) + " " + v.nodes[0].failureSummary))`)
}
