// Package speed holds the benchmarks of the real binary over HTTP, and of the
// relay that it is measured against. `make bench` runs them, on Linux.
package speed
