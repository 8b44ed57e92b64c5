// Package wakeup tells workers, through Asynq tasks in Redis, which endpoints have
// sends due. A task carries endpoint ids and no work, so Redis may lose it.
package wakeup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/loop"
)

const (
	// Queue is the name of the Asynq queue.
	Queue = "waybill"
	// A task's payload is endpoint ids, separated by spaces.
	endpointsPerWake = 256
	// The pause after a task lets wake-ups merge, for a task costs as much as several deliveries.
	// It grows with their number, and so reaches its longest above 2,000 a second.
	shortestPause = 5 * time.Millisecond
	longestPause  = 20 * time.Millisecond
	pausePerWake  = 500 * time.Microsecond
	// With this many wake-ups waiting no worker is taking them, and more would
	// only fill Redis. A worker that starts finds its work in Postgres.
	mostWaiting = 10_000
	// wakeTimeout is longer than a handler's shift and its slowest request together.
	wakeTimeout = 5 * time.Minute
	// failurePause is how long a loop leaves Redis alone after a command has failed.
	failurePause = time.Second
)

// Reason is why endpoints are woken. Of two for one endpoint, the later in this list counts.
type Reason uint8

// The reasons, each with the method that gives it.
const (
	Due Reason = iota
	Asked
	Probed
)

var taskTypes = [...]string{Due: "due", Asked: "wake", Probed: "probe"}

var errNoWorker = errors.New("no worker is taking wake-ups; start one")

// Waker tells the workers which endpoints have sends due. A wake-up carries no
// work, so a repeated one is harmless, and the scheduler repeats a lost one.
type Waker struct {
	client *asynq.Client
	redis  *redis.Client
	log    *slog.Logger
	// counted is when Run last counted the wake-ups in Redis, and room is how many more it may add.
	counted time.Time
	room    int64
	ready   chan struct{}

	mu      sync.Mutex
	pending map[string]Reason
	// merged counts the calls' ids in pending that were asked for, repeats included.
	merged int
	timers map[string]*time.Timer
}

// NewWaker returns a Waker, which is idle until it is Run.
func NewWaker(client *redis.Client, log *slog.Logger) *Waker {
	return &Waker{
		client: asynq.NewClientFromRedisClient(client), redis: client, log: log,
		ready: make(chan struct{}, 1), pending: map[string]Reason{}, timers: map[string]*time.Timer{},
	}
}

// Wake notes the endpoints and returns at once, so no caller waits for Redis.
func (w *Waker) Wake(endpointIDs ...string) { w.note(Asked, endpointIDs) }

// WakeDue is Wake for endpoints that nobody has just asked for, whose sends have fallen due or are left over.
func (w *Waker) WakeDue(endpointIDs ...string) { w.note(Due, endpointIDs) }

// Probe is Wake for an endpoint that a person is trying. It may have been mended, so it does not wait among those that fail.
func (w *Waker) Probe(endpointIDs ...string) { w.note(Probed, endpointIDs) }

// Read returns what a task says.
func Read(task *asynq.Task) (endpointIDs []string, reason Reason) {
	return strings.Fields(string(task.Payload())), Reason(max(0, slices.Index(taskTypes[:], task.Type())))
}

func (w *Waker) note(reason Reason, endpointIDs []string) {
	if len(endpointIDs) == 0 {
		return
	}
	w.mu.Lock()
	for _, id := range endpointIDs {
		w.pending[id] = max(w.pending[id], reason)
	}
	if reason != Due {
		w.merged += len(endpointIDs)
	}
	w.mu.Unlock()
	loop.Signal(w.ready)
}

// WakeIn wakes an endpoint after a while, in place of any such wake-up that it has.
func (w *Waker) WakeIn(endpointID string, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier := w.timers[endpointID]; earlier != nil {
		earlier.Stop()
	}
	w.timers[endpointID] = time.AfterFunc(wait, func() {
		w.mu.Lock()
		delete(w.timers, endpointID)
		w.mu.Unlock()
		w.Wake(endpointID)
	})
}

// Run enqueues wake-ups until ctx ends.
func (w *Waker) Run(ctx context.Context) {
	failures := loop.FailureLog{Log: w.log, Doing: "waking workers through Redis"}
	for pause := shortestPause; loop.Pause(ctx, pause); {
		select {
		case <-ctx.Done():
		case <-w.ready:
			ids, merged := w.take()
			pause = min(max(time.Duration(merged)*pausePerWake, shortestPause), longestPause)
			if len(ids) == 0 {
				continue
			}
			var err error
			for reason, taskType := range slices.Backward(taskTypes[:]) {
				if err == nil {
					err = w.enqueue(ctx, taskType, ids[Reason(reason)])
				}
			}
			failures.Observe(ctx, withCure(err))
			if err != nil {
				for reason, some := range ids {
					w.note(reason, some)
				}
				loop.Pause(ctx, failurePause)
			}
		}
	}
}

// take returns the pending ids by their reason.
func (w *Waker) take() (ids map[Reason][]string, merged int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ids, merged, w.merged = map[Reason][]string{}, w.merged, 0
	for id, reason := range w.pending {
		ids[reason] = append(ids[reason], id)
	}
	clear(w.pending)
	return ids, merged
}

// enqueue sets no task id and no uniqueness: Asynq refuses such a task while
// an equal one is running, which is just when a wake-up must not be lost.
func (w *Waker) enqueue(ctx context.Context, taskType string, ids []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for some := range slices.Chunk(ids, endpointsPerWake) {
		if err := w.takeRoom(ctx); err != nil {
			return err
		}
		task := asynq.NewTask(taskType, []byte(strings.Join(some, " ")))
		if _, err := w.client.EnqueueContext(ctx, task, asynq.Queue(Queue), asynq.MaxRetry(0), asynq.Timeout(wakeTimeout)); err != nil {
			return fmt.Errorf("enqueueing a wake-up: %w", err)
		}
	}
	return nil
}

// takeRoom keeps the waiting wake-ups under mostWaiting. It reads the list's length
// itself. Asynq's inspector sees a queue only while its name is in the set asynq:queues,
// and a client adds the name once in its life, so after a flush it would see none.
func (w *Waker) takeRoom(ctx context.Context) error {
	if w.room <= 0 || time.Since(w.counted) > time.Second {
		waiting, err := w.redis.LLen(ctx, pendingKey).Result()
		if err != nil {
			return fmt.Errorf("counting the wake-ups: %w", err)
		}
		w.counted, w.room = time.Now(), mostWaiting-waiting
	}
	if w.room <= 0 {
		return errNoWorker
	}
	w.room--
	return nil
}
