// Package catalogfile is `waybill catalog`: it keeps a running installation's catalogue in a file, through the API.
package catalogfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/numtext"
)

// Client calls the catalogue's operations, which are under URL.
type Client struct {
	URL, Key string
	Out      io.Writer
}

type diff struct {
	Changes  []string `json:"changes"`
	Problems []string `json:"problems"`
	Absent   []string `json:"absent"`
}

// Export prints the catalogue.
func (c Client) Export(ctx context.Context) error {
	document, err := c.call(ctx, http.MethodGet, "", nil)
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, document, "", "  "); err != nil {
		return fmt.Errorf("the answer is not a catalogue: %w", err)
	}
	_, err = indented.WriteTo(c.Out)
	return err
}

// Diff prints what a file would change, and fails if it has a problem.
func (c Client) Diff(ctx context.Context, path string) error {
	d, err := c.send(ctx, "/diff", path, "Would ")
	if err == nil && len(d.Problems) > 0 {
		return fmt.Errorf("%s has %s", path, numtext.Count(len(d.Problems), "problem", "problems"))
	}
	return err
}

// Apply makes a file's changes, and prints them.
func (c Client) Apply(ctx context.Context, path string) error {
	_, err := c.send(ctx, "/apply", path, "Did ")
	return err
}

func (c Client) send(ctx context.Context, operation, path, lead string) (d diff, err error) {
	document, err := os.ReadFile(path)
	if err != nil {
		return d, err
	}
	if !strings.EqualFold(filepath.Ext(path), ".json") {
		if document, err = fromYAML(document); err != nil {
			return d, fmt.Errorf("%s: %w", path, err)
		}
	}
	answer, err := c.call(ctx, http.MethodPost, operation, document)
	if err == nil {
		err = json.Unmarshal(answer, &d)
	}
	if err != nil {
		return d, fmt.Errorf("%s: %w", path, err)
	}
	if len(d.Changes) == 0 {
		fmt.Fprintln(c.Out, "The catalogue already agrees with", path)
	}
	for _, change := range d.Changes {
		fmt.Fprintln(c.Out, lead+change)
	}
	for _, name := range d.Absent {
		fmt.Fprintf(c.Out, "Note: %s is not in the file, and stays\n", name)
	}
	for _, problem := range d.Problems {
		fmt.Fprintln(c.Out, "Problem:", problem)
	}
	return d, nil
}

func (c Client) call(ctx context.Context, method, operation string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+operation, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	client := http.Client{Timeout: 10 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode == http.StatusOK {
		return answer, err
	}
	var problem struct {
		Detail string `json:"detail"`
	}
	if json.Unmarshal(answer, &problem) != nil || problem.Detail == "" {
		return nil, fmt.Errorf("%s answered %d; check --url", c.URL, reply.StatusCode)
	}
	return nil, errors.New(strings.TrimPrefix(problem.Detail, "body: "))
}
