package testenv

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// The keys of a SeaweedFS, which all have one secret. The second may only read.
const (
	SeaweedWriter = "writer"
	SeaweedReader = "reader"
	SeaweedSecret = "hunter2-of-the-bucket"
)

// NewMoto runs moto until the test ends, and returns its URL. After so many
// requests, which can make a first user, it checks every signature and policy.
func NewMoto(t testing.TB, uncheckedRequests int) string {
	t.Helper()
	return startCloud(t, "moto_server", "Running on http", nil, func(path, port string) string {
		return fmt.Sprintf("export INITIAL_NO_AUTH_ACTION_COUNT=%d AWS_EC2_METADATA_DISABLED=true\nexec %q -H 127.0.0.1 -p %s", uncheckedRequests, path, port)
	})
}

// NewSeaweedFS runs its S3 server, which checks signatures, until the test ends. It returns the URL.
func NewSeaweedFS(t testing.TB) string {
	t.Helper()
	const identity = `{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %[2]q}], "actions": [%[3]q]}`
	keys := fmt.Sprintf(`{"identities": [%s, %s]}`, fmt.Sprintf(identity, SeaweedWriter, SeaweedSecret, "Admin"), fmt.Sprintf(identity, SeaweedReader, SeaweedSecret, "Read"))
	return startCloud(t, "weed", "Start Seaweed S3 API Server", map[string]string{"s3.json": keys}, func(path, port string) string {
		command := fmt.Sprintf("exec %q server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=16 "+
			"-volume.max=200 -volume.preStopSeconds=0 -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0 -s3.port=%s", path, port)
		for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			Must(t, err)
			defer listener.Close() // not before the last is chosen, so that they differ
			command += fmt.Sprintf(" -%s=%d", flag, listener.Addr().(*net.TCPAddr).Port)
		}
		return command
	})
}

// startCloud runs a server through a script, for these take their settings as flags. It looks where .ci/install-clouds does.
func startCloud(t testing.TB, name, ready string, files map[string]string, script func(path, port string) string) string {
	t.Helper()
	path := findProgram(t, name, filepath.Join(Root(t), "bin", "clouds", "bin", name))
	return "http://" + startProgram(t, localdb.Program{
		Path: "/bin/sh", Files: files, Ready: regexp.MustCompile(ready), Config: func(port string) string { return script(path, port) },
	}).URL
}
