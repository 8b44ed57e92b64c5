package store

// Raw lets a test run its own SQL inside a transaction.
func (q *Queries) Raw() DBTX { return q.db }
