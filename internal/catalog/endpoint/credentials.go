package endpoint

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

// OpenCredentials reads what an endpoint authenticates with.
func OpenCredentials(box *seal.Box, endpointID string, oauth2Sealed, tlsSealed, awsSealed []byte) (credential.Set, error) {
	oauth2, oauth2Err := openJSON[credential.OAuth2](box, endpointID, oauth2Sealed)
	tls, tlsErr := openJSON[credential.TLS](box, endpointID, tlsSealed)
	aws, awsErr := openJSON[credential.AWS](box, endpointID, awsSealed)
	if err := cmp.Or(oauth2Err, tlsErr, awsErr); err != nil {
		return credential.Set{}, fmt.Errorf("decrypting the credentials of %s: %w", endpointID, err)
	}
	return credential.Set{OAuth2: oauth2, TLS: tls, AWS: aws}, nil
}

func (r Registry) credentials(row store.Endpoint) credential.Set {
	set, _ := OpenCredentials(r.Box, row.ID, row.OAuth2Sealed, row.TLSSealed, row.AWSSealed) // a process with the wrong key does not start
	return set
}

func (r Registry) applyCredentials(row *store.Endpoint, f Fields) error {
	set, err := OpenCredentials(r.Box, row.ID, row.OAuth2Sealed, row.TLSSealed, row.AWSSealed)
	if err == nil && f.OAuth2 != nil {
		set.OAuth2, err = f.OAuth2.Check(r.Network, set.OAuth2)
	}
	if err == nil && f.TLS != nil {
		set.TLS, err = f.TLS.Check(set.TLS)
	}
	row.OAuth2Sealed = sealJSON(r, row.ID, row.OAuth2Sealed, set.OAuth2)
	row.TLSSealed = sealJSON(r, row.ID, row.TLSSealed, set.TLS)
	return err
}

// openJSON returns nil if nothing is stored.
func openJSON[T any](box *seal.Box, owner string, sealed []byte) (value *T, err error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	text, err := box.Open(owner, sealed)
	if err != nil {
		return nil, err
	}
	value = new(T)
	return value, json.Unmarshal([]byte(text), value)
}

// sealJSON keeps the stored bytes if they hold the value.
func sealJSON[T credential.OAuth2 | credential.TLS | credential.AWS | digests](r Registry, owner string, stored []byte, value *T) []byte {
	if value == nil {
		return nil
	}
	text, _ := json.Marshal(value) // strings always marshal
	if r.holds(owner, stored, string(text)) {
		return stored
	}
	return r.Box.Seal(owner, string(text))
}
