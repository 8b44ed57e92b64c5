package sender_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/waybill-project/waybill/internal/testenv"
)

const (
	module     = "github.com/waybill-project/waybill/"
	senderDir  = "internal/delivery/sender"
	workerDir  = "internal/delivery/worker"
	testenvDir = "internal/testenv"
	listenDir  = "internal/cli/listen"
	mailDir    = "internal/platform/mail"
	ssoDir     = "internal/identity/sso"
	tracingDir = "internal/platform/tracing"
	otlpHTTP   = "go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	stsDir     = "internal/platform/awssts"
	awsSDK     = "github.com/aws/aws-sdk-go-v2/"
	catalogDir = "internal/cli/catalogfile"
	svixDir    = "internal/cli/sviximport"
)

// networkAPIs lists, by import path, the names that can send HTTP or dial. A name
// that ends in "*" stands for all that start that way.
var networkAPIs = map[string][]string{
	"net":                                   {"Dial*"},
	"crypto/tls":                            {"Dial*"},
	"net/http":                              {"Client", "ClientConn", "Transport", "DefaultClient", "DefaultTransport", "Get", "Head", "Post", "PostForm"},
	"net/http/httputil":                     {"ReverseProxy", "NewSingleHostReverseProxy", "ClientConn", "NewClientConn", "NewProxyClientConn"},
	"net/http/httptest":                     {"Server", "NewServer", "NewTLSServer", "NewUnstartedServer"},
	"net/rpc":                               {"Dial*"},
	"net/textproto":                         {"Dial"},
	"golang.org/x/net/http2":                {"Transport", "ConfigureTransport*"},
	"golang.org/x/net/proxy":                {"*"},
	"golang.org/x/oauth2":                   {"*"},
	"golang.org/x/oauth2/clientcredentials": {"*"},
	otlpHTTP:                                {"*"},
}

func TestNoOtherPackageCanSendAWebhook(t *testing.T) {
	root := os.DirFS("../../..")
	if _, err := fs.Stat(root, senderDir+"/sender.go"); err != nil {
		t.Fatalf("not at the module's root: %v", err)
	}
	for _, breach := range violations(t, root) {
		t.Error(breach)
	}
}

func TestCheckCatchesRogueSource(t *testing.T) {
	for _, c := range []struct {
		file, source string
		caught       bool
	}{
		{"web/a.go", `import "net/http"; var c http.Client`, true},
		{"web/a.go", `import "net/http"; var post = http.Post`, true},
		{"web/a.go", `import "net/http"; func f() { http.DefaultTransport.RoundTrip(nil) }`, true},
		{"web/a.go", `import web "net/http"; type T struct{ *web.Transport }`, true},
		{"web/a.go", `import . "net/http"; func f() { Get("") }`, true},
		{"web/a.go", `import ("net/http"; h "net/http"); var _, _ = http.StatusOK, h.DefaultClient`, true},
		{"web/a.go", `import "net/http/httputil"; var p httputil.ReverseProxy`, true},
		{"web/a_windows.go", `import "net"; func f() { net.DialTimeout("", "", 0) }`, true},
		{"cmd/a.go", `import "net"; var d net.Dialer`, true},
		{"cmd/a.go", `import "crypto/tls"; func f() { tls.Dial("", "", nil) }`, true},
		{"internal/delivery/worker/a.go", `import "net/http"; var c http.Client`, true},
		{"internal/delivery/sender/inner/a.go", `import "net/http"; var c http.Client`, true},
		{"internal/testenvy/a.go", `import "net/http"; var c http.Client`, true},
		{"web/a.go", `import _ "` + module + senderDir + `"`, true},
		{"internal/delivery/worker/a.go", `import "` + module + testenvDir + `/receiver"`, true},
		{"internal/delivery/sender/a.go", `import "` + module + testenvDir + `"`, true},
		{"internal/platform/mail/a.go", `import "net/http"; var c http.Client`, true},
		{"internal/cli/demo/a.go", `import "golang.org/x/oauth2/clientcredentials"; var c clientcredentials.Config`, true},
		{"web/a.go", `import "` + otlpHTTP + `"; var export = otlptracehttp.New`, true},
		{"internal/delivery/sender/a.go", `import _ "` + awsSDK + `service/sqs"`, true},
		{"internal/platform/awssts/a.go", `import _ "` + awsSDK + `config"`, true},
		{"web/a.go", `import _ "` + module + listenDir + `"`, true},
		{"internal/platform/mail/a.go", `import "net"; var dial = net.Dial`, true},

		{"web/a.go", `import "net/http"; func f(r *http.Request) { r.Header.Get("http.Get") }`, false},
		{"web/a.go", `import . "net/http"; func f(r *Request) { r.Header.Get("") }`, false},
		{"web/a.go", `import "net"; func f() { net.Listen("", "") }`, false},
		{"web/a_test.go", `import "net/http"; var c http.Client`, false},
		{"internal/delivery/sender/a.go", `import "net/http"; var c http.Transport`, false},
		{"internal/delivery/worker/a.go", `import "` + module + senderDir + `"`, false},
		{"internal/platform/mail/a.go", `import "net"; var d net.Dialer`, false},
		{"internal/testenv/receiver/a.go", `import "net"; var d net.Dialer`, false},
	} {
		found := violations(t, fstest.MapFS{c.file: {Data: []byte("package a; " + c.source)}})
		if (len(found) > 0) != c.caught {
			t.Errorf("%s with `%s`: got %q", c.file, c.source, found)
		}
	}
}

// violations reads source instead of compiled packages, so that it also sees the
// files that build constraints leave out on this system.
func violations(t *testing.T, root fs.FS) []string {
	t.Helper()
	var found []string
	files := token.NewFileSet()
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if base := entry.Name(); name == testenvDir || base == "testdata" || base == "node_modules" || (name != "." && base[0] == '.') {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		inspect(file, path.Dir(name), func(at ast.Node, what string) {
			found = append(found, fmt.Sprintf("%s: %s", files.Position(at.Pos()), what))
		})
		return nil
	})
	testenv.Must(t, err)
	return found
}

func inspect(file *ast.File, dir string, report func(at ast.Node, what string)) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		switch {
		case imported == module+senderDir && dir != workerDir:
			report(spec, "only "+workerDir+", which records every attempt, may import the sender")
		case imported == module+listenDir && dir != "cmd/waybill":
			report(spec, "only the command may import "+listenDir+", which can post")
		case strings.HasPrefix(imported+"/", module+testenvDir+"/"):
			report(spec, "only tests may import "+imported)
		case strings.HasPrefix(imported, awsSDK) && dir != stsDir && imported != awsSDK+"aws" && imported != awsSDK+"aws/signer/v4",
			strings.HasPrefix(imported, awsSDK+"service/") && imported != awsSDK+"service/sts", imported == awsSDK+"config":
			report(spec, "AWS's library only signs, and in "+stsDir+" talks to the operator's STS")
		case dir != senderDir && networkAPIs[imported] != nil:
			local := path.Base(imported)
			if spec.Name != nil {
				local = spec.Name.Name
			}
			eachUse(file, local, func(name *ast.Ident) {
				// The mailer connects to the operator's SMTP server, and to nothing else.
				if dir == mailDir && imported == "net" && name.Name == "Dialer" {
					return
				}
				// `waybill listen` runs on a customer's machine, with no database. It polls the feed, and posts to their own server.
				if dir == listenDir && imported == "net/http" && (name.Name == "Client" || name.Name == "Transport") {
					return
				}
				// `waybill admin import-svix` reads from the server that the operator names, and posts nothing.
				// `waybill catalog` calls Waybill's own API.
				if (dir == svixDir || dir == catalogDir) && imported == "net/http" && name.Name == "Client" {
					return
				}
				// The trace exporter posts spans to the operator's collector, and to nothing else.
				if dir == tracingDir && imported == otlpHTTP {
					return
				}
				// Single sign-on talks to the operator's identity provider, and to nothing else.
				if dir == ssoDir && (imported == "golang.org/x/oauth2" || imported == "net/http" && name.Name == "Client") {
					return
				}
				if slices.ContainsFunc(networkAPIs[imported], func(pattern string) bool {
					matched, _ := path.Match(pattern, name.Name)
					return matched
				}) {
					report(name, "only "+senderDir+" may use "+imported+"."+name.Name)
				}
			})
		}
	}
}

// eachUse visits the names that may come from the package imported as local.
// Under a dot import, that is every name that is not a field or a method.
func eachUse(root ast.Node, local string, visit func(*ast.Ident)) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if owner, ok := node.X.(*ast.Ident); ok && owner.Name == local {
				visit(node.Sel)
			}
			eachUse(node.X, local, visit)
			return false
		case *ast.Ident:
			if local == "." {
				visit(node)
			}
		}
		return true
	})
}
