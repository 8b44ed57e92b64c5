package testenv

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"regexp"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// RedisURL starts a redis-server for this test alone, which may flush it or
// shut it down.
func RedisURL(t testing.TB) string {
	t.Helper()
	// Without this check the test would quietly get miniredis.
	findProgram(t, "redis-server")
	dir := Dir(t, t.TempDir())
	redis, err := dir.StartRedis(t.Context())
	Must(t, err)
	stopAtEnd(t, redis)
	return redis.URL
}

// RedisTLSURL is RedisURL for a server that speaks only TLS.
func RedisTLSURL(t testing.TB, certificate tls.Certificate) string {
	t.Helper()
	password := rand.Text()
	return "rediss://:" + password + "@" + startProgram(t, redisProgram(t, &certificate, "requirepass "+password)).URL
}

const redisTLSConfig = `port 0
tls-cert-file certificate.pem
tls-key-file key.pem
tls-ca-cert-file certificate.pem
tls-auth-clients no
tls-replication yes
tls-port `

// redisProgram is a redis-server with more lines of configuration. The certificate may be nil.
func redisProgram(t testing.TB, certificate *tls.Certificate, config string) localdb.Program {
	t.Helper()
	program := localdb.Program{Path: findProgram(t, "redis-server"), Ready: regexp.MustCompile("Ready to accept connections")}
	listen := "port "
	if certificate != nil {
		key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
		Must(t, err)
		listen, program.Files = redisTLSConfig, map[string]string{
			"certificate.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})),
			"key.pem":         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		}
	}
	program.Config = func(port string) string { return "bind 127.0.0.1\nsave \"\"\n" + listen + port + "\n" + config + "\n" }
	return program
}
