package testenv

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// benchmarking is true where Postgres must be as slow as it is in production.
func benchmarking() bool { return flag.Lookup("test.bench").Value.String() != "" }

// makeDataFolder returns a new folder for a Postgres. Most of the work of creating
// and dropping a database is the file system's, so it is in memory if there is room.
func makeDataFolder() (string, error) {
	const memory, enough = "/dev/shm", 4 << 30
	var space syscall.Statfs_t
	if benchmarking() || syscall.Statfs(memory, &space) != nil || space.Bavail*uint64(space.Bsize) < enough {
		return os.MkdirTemp("", "waybill-test-")
	}
	return os.MkdirTemp(memory, "waybill-test-")
}

// cheapenLogin stores the URL's password with one round of hashing in place of 4,096.
// A client repeats the rounds for each connection, and the tests make thousands.
func cheapenLogin(ctx context.Context, databaseURL string) error {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	salt := []byte("sample salt")
	salted, err := pbkdf2.Key(sha256.New, conn.Config().Password, salt, 1, sha256.Size)
	if err != nil {
		return err
	}
	derive := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	storedKey := sha256.Sum256(derive("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	verifier := fmt.Sprintf("SCRAM-SHA-256$1:%s$%s:%s", encode(salt), encode(storedKey[:]), encode(derive("Server Key")))
	_, err = conn.Exec(ctx, "ALTER ROLE CURRENT_USER PASSWORD '"+verifier+"'")
	return err
}
