package wakeup

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

func init() { redis.SetLogger(LibraryLog{quiet}) }

func open(t *testing.T, url string) *redis.Client {
	t.Helper()
	client, err := OpenRedis(url, true)
	testenv.Must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// transcript is a log that a test can wait on.
type transcript struct{ testenv.Transcript }

func (s *transcript) await(t *testing.T, words string) {
	t.Helper()
	testenv.Eventually(t, words, func() bool { return strings.Contains(s.String(), words) })
}

// pipeline is a Waker and an Asynq server on one client, as a worker has them.
type pipeline struct {
	*Waker
	log, woken transcript
}

func startPipeline(t *testing.T, client *redis.Client) *pipeline {
	t.Helper()
	p := new(pipeline)
	log := slog.New(slog.NewTextHandler(&p.log, nil))
	p.Waker = NewWaker(client, log)
	var running sync.WaitGroup
	running.Go(func() { p.Run(t.Context()) })
	server := asynq.NewServerFromRedisClient(WithLongPoll(t.Context(), client, log), asynq.Config{
		Queues: map[string]int{Queue: 1}, TaskCheckInterval: 5 * time.Millisecond, Logger: LibraryLog{log},
	})
	testenv.Must(t, server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		_, err := p.woken.Write(task.Payload())
		return err
	})))
	t.Cleanup(func() {
		server.Shutdown()
		running.Wait()
		if t.Failed() {
			t.Log(&p.log)
		}
	})
	return p
}

func (p *pipeline) wakeAndAwait(t *testing.T, endpointID string) {
	t.Helper()
	p.Wake(endpointID)
	p.woken.await(t, endpointID)
}
