package sender

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

const (
	// Past maxIdentities, the one that was used longest ago loses its connections and its token.
	maxIdentities   = 2048
	idlePerIdentity = 32
)

// identity is how one endpoint with credentials is reached. It shares no connection with another.
type identity struct {
	client *client
	// tokens is nil without OAuth2.
	tokens *tokenSource
	// role is nil unless the endpoint has an AWS role.
	role *awssts.Role

	// identities' lock guards these.
	fingerprint [sha256.Size]byte
	usedAt      time.Time
}

func (id *identity) closeIdle() {
	id.client.closeIdle()
	if id.tokens != nil {
		id.tokens.client.closeIdle()
	}
}

// identities holds each endpoint's present identity, by the endpoint's id.
type identities struct {
	mu   sync.Mutex
	byID map[string]*identity
}

// identityFor returns the request's identity, which is new if its credentials have changed.
func (s *Sender) identityFor(r Request) (*identity, error) {
	if r.Credentials == (credential.Set{}) {
		return s.anonymous, nil
	}
	fingerprint := r.Credentials.Fingerprint()
	known := &s.identities
	known.mu.Lock()
	defer known.mu.Unlock()
	id := known.byID[r.EndpointID]
	if id == nil || id.fingerprint != fingerprint {
		fresh, err := s.newIdentity(r.Credentials)
		if err != nil {
			return nil, fmt.Errorf("reading the endpoint's certificates: %w", err)
		}
		known.makeRoom(r.EndpointID)
		id, fresh.fingerprint, known.byID[r.EndpointID] = fresh, fingerprint, fresh
	}
	id.usedAt = time.Now()
	return id, nil
}

func (known *identities) makeRoom(endpointID string) {
	leaving := endpointID
	if known.byID[leaving] == nil && len(known.byID) >= maxIdentities {
		for other, id := range known.byID {
			if known.byID[leaving] == nil || id.usedAt.Before(known.byID[leaving].usedAt) {
				leaving = other
			}
		}
	}
	if id := known.byID[leaving]; id != nil {
		go id.closeIdle() // closing a TLS connection writes to it
		delete(known.byID, leaving)
	}
}

func (s *Sender) newIdentity(set credential.Set) (*identity, error) {
	config := &tls.Config{RootCAs: s.config.RootCAs}
	tokenConfig := config
	if own := set.TLS; own != nil {
		if own.ClientCertificate != "" {
			pair, err := own.KeyPair()
			if err != nil {
				return nil, err
			}
			// It is sent whichever authorities the server names, for many name none or the wrong ones.
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		if own.CA != "" {
			// The receiver must be under the endpoint's CA. Its token server may be a public one.
			tokenConfig = config.Clone()
			config.RootCAs, tokenConfig.RootCAs = x509.NewCertPool(), s.copyOfRoots()
			config.RootCAs.AppendCertsFromPEM([]byte(own.CA))
			tokenConfig.RootCAs.AppendCertsFromPEM([]byte(own.CA))
		}
	}
	id := &identity{client: newClient(s.dialer, config, idlePerIdentity)}
	if set.AWS != nil && set.AWS.RoleARN != "" {
		id.role = s.config.STS.Role(set.AWS.RoleARN, set.AWS.ExternalID)
	}
	if set.OAuth2 != nil {
		id.tokens = &tokenSource{sender: s, settings: *set.OAuth2, client: newClient(s.dialer, tokenConfig, 1)}
	}
	return id, nil
}

func (s *Sender) copyOfRoots() *x509.CertPool {
	if s.config.RootCAs != nil {
		return s.config.RootCAs.Clone()
	}
	if system, err := x509.SystemCertPool(); err == nil {
		return system
	}
	return x509.NewCertPool()
}
