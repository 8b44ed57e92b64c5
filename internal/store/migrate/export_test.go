package migrate

// RunFrom is Run with a test's own migrations.
var RunFrom = run
