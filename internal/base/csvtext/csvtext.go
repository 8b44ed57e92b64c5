// Package csvtext writes CSV in which users' text stays text in a spreadsheet.
package csvtext

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-project/waybill/internal/base/keyset"
)

// ForExcel returns a writer that begins with a byte-order mark, without which Excel does not read a CSV as UTF-8.
func ForExcel(to io.Writer) io.Writer { return unicode.UTF8BOM.NewEncoder().Writer(to) }

// Time is a time as every export writes it.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// asText puts an apostrophe before text that a spreadsheet would run as a formula.
func asText(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

// WritePages writes a whole list, a row to an item, with one page in memory. It writes nothing if the first page fails.
func WritePages[T any](to io.Writer, columns []string, list func(keyset.Request) (keyset.Page[T], error), row func(T) []string) error {
	out := csv.NewWriter(to)
	out.UseCRLF = true
	rows := [][]string{columns}
	for request := (keyset.Request{Limit: keyset.MaxLimit}); ; rows = nil {
		page, err := list(request)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			cells := row(item)
			for i := range cells {
				cells[i] = asText(cells[i])
			}
			rows = append(rows, cells)
		}
		if err := out.WriteAll(rows); err != nil {
			return fmt.Errorf("writing the CSV: %w", err)
		}
		if page.Next == "" {
			return nil
		}
		request.Cursor = page.Next
	}
}
