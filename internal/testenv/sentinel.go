package testenv

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

const masterName = "waybill"

const sentinelConfig = `requirepass %[1]s
sentinel monitor %[2]s %[3]s 2
sentinel auth-pass %[2]s %[4]s
sentinel down-after-milliseconds %[2]s 1000
sentinel failover-timeout %[2]s 2000
`

// Sentinels is a Redis master and its replica, watched by three Sentinels.
type Sentinels struct {
	// URL suits REDIS_URL. It has a password for the Sentinels, another for the
	// master, and database 3.
	URL string

	t           testing.TB
	certificate *tls.Certificate
	password    string
	servers     []*localdb.Service
	sentinels   []*redis.SentinelClient
}

// NewSentinels starts the five processes. With a certificate they speak only TLS.
func NewSentinels(t testing.TB, certificate *tls.Certificate) *Sentinels {
	t.Helper()
	s := &Sentinels{t: t, certificate: certificate, password: rand.Text()}
	config := fmt.Sprintf("requirepass %[1]s\nmasterauth %[1]s\nrepl-diskless-sync-delay 0\n", s.password)
	master := startProgram(t, redisProgram(t, certificate, config))
	hostAndPort := strings.Replace(master.URL, ":", " ", 1)
	s.servers = []*localdb.Service{master, startProgram(t, redisProgram(t, certificate, config+"replicaof "+hostAndPort))}

	password := rand.Text()
	var addresses []string
	for range 3 {
		program := redisProgram(t, certificate, fmt.Sprintf(sentinelConfig, password, masterName, hostAndPort, s.password))
		program.Args, program.Ready = []string{"--sentinel"}, regexp.MustCompile(`\+monitor`)
		address := startProgram(t, program).URL
		sentinel := redis.NewSentinelClient(s.options(address, password))
		t.Cleanup(func() { sentinel.Close() })
		// Shorter periods only save time. Redis 6 lacks the command.
		_ = sentinel.Process(t.Context(), redis.NewCmd(t.Context(), "sentinel", "debug", "info-period", 500, "publish-period", 500, "tilt-period", 1000))
		addresses, s.sentinels = append(addresses, address), append(s.sentinels, sentinel)
	}
	scheme := "redis-sentinel"
	if certificate != nil {
		scheme = "rediss-sentinel"
	}
	s.URL = fmt.Sprintf("%s://:%s@%s/3?master=%s&password=%s", scheme, password, strings.Join(addresses, ","), masterName, s.password)
	return s
}

// Master returns a client of the server that is the master now, on the URL's database.
func (s *Sentinels) Master() *redis.Client {
	s.t.Helper()
	master, _ := s.awaitSettled()
	return s.client(master)
}

// LoseMaster stops the master, calls meanwhile, and waits until the Sentinels have
// promoted the replica. The old master then comes back, and they make it the replica.
func (s *Sentinels) LoseMaster(meanwhile func()) {
	s.t.Helper()
	master, replica := s.awaitSettled()
	Must(s.t, master.Stop())
	meanwhile()
	s.awaitMaster(replica)
	Must(s.t, master.StartAgain(s.t.Context()))
}

// SwitchMaster has the Sentinels promote the replica while the master keeps running.
func (s *Sentinels) SwitchMaster() {
	s.t.Helper()
	_, replica := s.awaitSettled()
	Must(s.t, s.sentinels[0].Failover(s.t.Context(), masterName).Err())
	s.awaitMaster(replica)
}

// Restart stops both servers, calls meanwhile, and starts them again, empty.
func (s *Sentinels) Restart(meanwhile func()) {
	s.t.Helper()
	master, replica := s.awaitSettled()
	Must(s.t, replica.Stop())
	Must(s.t, master.Stop())
	meanwhile()
	Must(s.t, master.StartAgain(s.t.Context()))
	Must(s.t, replica.StartAgain(s.t.Context()))
}

func (s *Sentinels) awaitMaster(server *localdb.Service) {
	s.t.Helper()
	Eventually(s.t, "the Sentinels to promote the replica", func() bool {
		return !slices.ContainsFunc(s.sentinels, func(sentinel *redis.SentinelClient) bool { return s.masterOf(sentinel) != server.URL })
	})
}

// awaitSettled waits until every Sentinel knows the others, the same master, and a
// replica that is fit to be promoted.
func (s *Sentinels) awaitSettled() (master, replica *localdb.Service) {
	s.t.Helper()
	ctx := s.t.Context()
	Eventually(s.t, "the Sentinels to agree on a master and a replica", func() bool {
		master, replica = s.servers[0], s.servers[1]
		if s.masterOf(s.sentinels[0]) == replica.URL {
			master, replica = replica, master
		}
		return !slices.ContainsFunc(s.sentinels, func(sentinel *redis.SentinelClient) bool {
			state, replicas := sentinel.Master(ctx, masterName).Val(), sentinel.Replicas(ctx, masterName).Val()
			return s.masterOf(sentinel) != master.URL || state["flags"] != "master" || state["num-other-sentinels"] != "2" ||
				len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok"
		}) && s.isInSync(replica)
	})
	return master, replica
}

// isInSync asks the replica itself, because what a Sentinel knows may be from before a restart.
func (s *Sentinels) isInSync(replica *localdb.Service) bool {
	client := redis.NewClient(s.options(replica.URL, s.password))
	defer client.Close()
	return strings.Contains(client.Info(s.t.Context(), "replication").Val(), "master_link_status:up")
}

func (s *Sentinels) masterOf(sentinel *redis.SentinelClient) (address string) {
	parts := sentinel.GetMasterAddrByName(s.t.Context(), masterName).Val()
	if len(parts) != 2 {
		return ""
	}
	return net.JoinHostPort(parts[0], parts[1])
}

func (s *Sentinels) client(server *localdb.Service) *redis.Client {
	options := s.options(server.URL, s.password)
	options.DB = 3
	client := redis.NewClient(options)
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *Sentinels) options(address, password string) *redis.Options {
	options := &redis.Options{Addr: address, Password: password}
	if s.certificate != nil {
		options.TLSConfig = &tls.Config{InsecureSkipVerify: true}
	}
	return options
}
