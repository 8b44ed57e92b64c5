package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
)

const docs = "../../../docs"

func TestDashboardAndAlertRulesNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	company := testenv.EmptyDatabaseURL(t)
	testenv.Session(t, company, outbox.Schema)
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 0, withMetrics, "WAYBILL_OUTBOX_URL="+company)
	c.api().Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	scraped := c.webs[0].awaitMetrics("waybill_http_requests_total", "waybill_database_up 1", "waybill_outbox_up 1")

	// Apart from selectors, Grafana's variables and functions, only a metric's name has an underscore.
	notMetrics := regexp.MustCompile(`\{[^}]*\}|\$\w+|\w+\(`)
	for _, query := range monitoringQueries(t) {
		names := regexp.MustCompile(`\w+_\w+`).FindAllString(notMetrics.ReplaceAllString(query, " "), -1)
		if len(names) == 0 {
			t.Errorf("%q names no metric", query)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(scraped) {
				t.Errorf("%q names %s, which /metrics lacks", query, name)
			}
		}
	}
}

// monitoringQueries returns the PromQL of the dashboard and of the alert rules.
func monitoringQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	var alerts struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFile(t, docs+"/examples/monitoring/dashboard.json")), &dashboard))
	testenv.Must(t, yaml.Unmarshal([]byte(testenv.ReadFile(t, docs+"/examples/monitoring/alerts.yaml")), &alerts))
	if len(dashboard.Panels) == 0 || len(alerts.Groups) == 0 {
		t.Fatalf("found %d panels and %d groups of rules", len(dashboard.Panels), len(alerts.Groups))
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, variable.Query)
		}
	}
	for _, group := range alerts.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	return queries
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pagesIn(t, "../../..", docs, docs+"/guides") {
		for _, link := range linksOf(t, page) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, link)
			}
		}
	}
}

func TestTheIndexListsEveryPageOfTheManual(t *testing.T) {
	t.Parallel()
	listed := append(linksOf(t, docs+"/README.md"), "README.md")
	for _, page := range pagesIn(t, docs, docs+"/guides") {
		if !slices.Contains(listed, strings.TrimPrefix(page, docs+"/")) {
			t.Errorf("docs/README.md does not list %s", page)
		}
	}
}

func pagesIn(t *testing.T, folders ...string) (pages []string) {
	t.Helper()
	for _, folder := range folders {
		found, err := filepath.Glob(folder + "/*.md")
		testenv.Must(t, err)
		pages = append(pages, found...)
	}
	return pages
}

// proseOf returns a page without its blocks of code.
func proseOf(t *testing.T, page string) string {
	t.Helper()
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(testenv.ReadFile(t, page), "")
}

// linksOf leaves out the links to other sites.
func linksOf(t *testing.T, page string) (links []string) {
	t.Helper()
	for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(proseOf(t, page), -1) {
		links = append(links, link[1])
	}
	return links
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(proseOf(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}
