// Package speed holds the benchmarks of the real binary over HTTP, and of the
// bare Asynq that it is measured against. `make bench` runs them, on Linux.
package speed
