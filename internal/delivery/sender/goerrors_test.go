package sender

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

func TestGoStillWordsItsErrorsAsWeExpect(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	testenv.Must(t, err)
	for folder, phrases := range map[string][]string{
		"net/http":   {cannotRetry + "%v]", goneAway, refusedAtOnce, streamReset + "%d; %v; %v", refusedStream, fromPeer, adviceToProgrammers},
		"crypto/tls": append([]string{"remote error", "local error"}, certificateAlerts...),
	} {
		var source []byte
		files := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src", folder))
		err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(files, name)
			source = append(source, text...)
			return err
		})
		testenv.Must(t, err)
		for _, phrase := range phrases {
			if !bytes.Contains(source, []byte(`"`+phrase)) && !bytes.Contains(source, []byte(phrase+`"`)) {
				t.Errorf("%s no longer has the text %q; find its new wording, and change goerrors.go", folder, phrase)
			}
		}
	}
}
