package submission

import (
	"compress/flate"
	"encoding/gob"
	"encoding/hex"
	"net/http"
	"strings"
)

// maxResultBytes limits a result after compression. A page takes about 5 KiB.
const maxResultBytes = 128 << 10

// Result is the answer that a form got, and who may have it again.
type Result struct {
	Status int
	Header http.Header
	Body   []byte

	// Sender is the hash of the cookie's token with which the form was sent.
	Sender []byte
	// Rights is what the sender was allowed to see.
	Rights string
	// Session is the hash of the session that the form started. It is nil if it started none.
	Session []byte
	// Secret is zero unless the body shows one.
	Secret Secret
}

// Secret is a secret that a result shows.
type Secret struct {
	// Name is the secret itself or its id: whatever tells whether it still works.
	Name string
	// Page is the path of the page that it belongs to.
	Page string
}

// seal returns nil for a result that is too large to keep.
func (l Log) seal(f Form, r Result) []byte {
	var packed strings.Builder
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // fails only for an unknown level
	if gob.NewEncoder(packer).Encode(r) != nil || packer.Close() != nil || packed.Len() > maxResultBytes {
		return nil
	}
	return l.Box.Seal(hex.EncodeToString(f.hash()), packed.String())
}

// open returns nil for a result that is gone, or was sealed under a key that has since been retired.
func (l Log) open(f Form, sealed []byte) *Result {
	packed, err := l.Box.Open(hex.EncodeToString(f.hash()), sealed)
	if err != nil {
		return nil
	}
	var r Result
	if gob.NewDecoder(flate.NewReader(strings.NewReader(packed))).Decode(&r) != nil {
		return nil
	}
	return &r
}
