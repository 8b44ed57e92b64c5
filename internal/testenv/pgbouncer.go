package testenv

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// Server connections take turns, so that a client seldom gets the same one twice.
const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
default_pool_size = %d
%s
`

// PgBouncerURL starts a PgBouncer in transaction mode in front of a database, with
// more settings of the form "name = value". It returns the same URL with the pooler's address.
func PgBouncerURL(t testing.TB, databaseURL string, serverConnections int, settings ...string) string {
	t.Helper()
	location := URL(t, databaseURL)
	password, _ := location.User.Password()
	location.Host = startProgram(t, localdb.Program{
		Path: findProgram(t, "pgbouncer", "/usr/sbin/pgbouncer"),
		Config: func(port string) string {
			return fmt.Sprintf(pgBouncerConfig, location.Hostname(), location.Port(), port, serverConnections, strings.Join(settings, "\n"))
		},
		Files: map[string]string{"users": fmt.Sprintf("%q %q\n", location.User.Username(), password)},
		Ready: regexp.MustCompile("process up"), RefusesRoot: true,
	}).URL
	return location.String()
}
