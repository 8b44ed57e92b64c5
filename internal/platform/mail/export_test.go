package mail

import "crypto/x509"

func (m *Mailer) Address() string { return m.address }

// Reroute lets a loopback server stand in for the host that the URL names.
func (m *Mailer) Reroute(address string, roots *x509.CertPool) {
	m.address, m.tls.RootCAs = address, roots
}
