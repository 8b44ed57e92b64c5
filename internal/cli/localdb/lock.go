package localdb

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
)

const pollInterval = 10 * time.Millisecond

var errLocked = errors.New("locked by another process")

// acquire takes a flock on the file at path, or returns errLocked after the
// timeout. The kernel drops the lock when the last process that has the file
// open closes it or ends, however it ends, so the lock is never stale.
func acquire(ctx context.Context, path string, timeout time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(timeout)
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return file, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			err = &os.PathError{Op: "lock", Path: path, Err: err}
		case time.Now().After(deadline):
			err = errLocked
		case loop.Pause(ctx, pollInterval):
			continue
		default:
			err = ctx.Err()
		}
		file.Close()
		return nil, err
	}
}
