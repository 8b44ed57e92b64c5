package sender

// LimitSockets must come before the first Send.
func (s *Sender) LimitSockets(n int) { s.dialer.sockets.limit = n }

// LimitSpareDials must come before the first Send.
func (s *Sender) LimitSpareDials(n int) { s.dialer.spareDials = make(chan struct{}, n) }

// Sockets counts the connections and dials, and the connections that are idle.
func (s *Sender) Sockets() (open, idle int) {
	all := &s.dialer.sockets
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.open, all.idle.Len()
}
