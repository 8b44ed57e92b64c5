package credential

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
)

const (
	maxPEMBytes = 16 << 10

	certificateField = "tls.client_certificate"
	keyField         = "tls.client_key"
)

// pemBlock is looser than package pem, because a pasted block is often indented or on one line.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

var escapedLineEnds = strings.NewReplacer(`\n`, "", `\r`, "")

// TLS holds PEM. It is stored as sealed JSON, so its field names never change.
type TLS struct {
	// ClientCertificate may be followed by its chain.
	ClientCertificate string `json:"client_certificate,omitempty"`
	ClientKey         string `json:"client_key,omitempty"`
	// CA stands in for the system's authorities when the receiver is verified.
	CA string `json:"ca,omitempty"`
}

// Check returns the settings as they should be stored, or nil if they are empty. A key
// that comes back masked is taken from stored, which may be nil.
func (t TLS) Check(stored *TLS) (_ *TLS, err error) {
	var clean TLS
	if clean.CA, err = certificates("tls.ca", t.CA); err != nil {
		return nil, err
	}
	if clean.ClientCertificate, err = certificates(certificateField, t.ClientCertificate); err != nil {
		return nil, err
	}
	switch {
	case clean.ClientCertificate == "" && !keeps(t.ClientKey):
		return nil, fault.Invalid(certificateField, "is required with a client key")
	case clean == TLS{}:
		return nil, nil
	case clean.ClientCertificate == "":
		return &clean, nil
	case !keeps(t.ClientKey):
		clean.ClientKey, err = privateKey(keyField, t.ClientKey)
	case strings.Contains(t.ClientCertificate, "PRIVATE KEY-----"): // one file that holds both
		clean.ClientKey, err = privateKey(certificateField, t.ClientCertificate)
	default:
		if clean.ClientKey = cmp.Or(stored, &TLS{}).ClientKey; clean.ClientKey == "" {
			err = fault.Invalid(keyField, "is required with a client certificate")
		}
	}
	if err != nil {
		return nil, err
	}
	if _, err := clean.KeyPair(); err != nil {
		return nil, fault.Invalid(keyField, "is not the key of the first client certificate (%s)", strings.TrimPrefix(err.Error(), "tls: "))
	}
	return &clean, nil
}

// KeyPair parses the client certificate and its key.
func (t TLS) KeyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(t.ClientCertificate), []byte(t.ClientKey))
}

// Parse returns the certificates in PEM that Check has passed.
func Parse(text string) (parsed []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if c, err := x509.ParseCertificate(block.Bytes); err == nil {
			parsed = append(parsed, c)
		}
	}
	return parsed
}

func certificates(field, typed string) (text string, err error) {
	if strings.TrimSpace(typed) == "" {
		return "", nil
	}
	found, err := blocks(field, typed, "CERTIFICATE")
	for i, block := range found {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", fault.Invalid(field, "certificate %d cannot be read (%s); copy the whole file again", i+1, strings.TrimPrefix(err.Error(), "x509: "))
		}
		text += string(pem.EncodeToMemory(block))
	}
	return text, err
}

func privateKey(field, typed string) (string, error) {
	if strings.Contains(typed, "ENCRYPTED PRIVATE KEY") || strings.Contains(typed, ",ENCRYPTED") {
		return "", fault.Invalid(field, "has a key that is locked with a passphrase; remove that with: openssl pkey -in locked.pem")
	}
	found, err := blocks(field, typed, "PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY")
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(found[0])), nil
}

// blocks returns one block or more of the wanted types. A refusal never repeats their content.
func blocks(field, typed string, wanted ...string) (found []*pem.Block, err error) {
	if len(typed) > maxPEMBytes {
		return nil, fault.Invalid(field, "is %d bytes long; the limit is %d", len(typed), maxPEMBytes)
	}
	all := pemBlock.FindAllStringSubmatch(typed, -1)
	if len(all) < strings.Count(typed, "-----BEGIN") {
		return nil, fault.Invalid(field, "is cut short: a PEM block has no -----END line; copy the whole file again")
	}
	if len(all) == 0 {
		return nil, fault.Invalid(field, "is not PEM; it must begin with -----BEGIN %s-----", wanted[0])
	}
	for _, block := range all {
		if !slices.Contains(wanted, block[1]) {
			continue
		}
		content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(escapedLineEnds.Replace(block[2])), ""))
		if err != nil {
			return nil, fault.Invalid(field, "is damaged: the text between its PEM lines is not base64; copy the whole file again")
		}
		found = append(found, &pem.Block{Type: block[1], Bytes: content})
	}
	if len(found) == 0 {
		return nil, fault.Invalid(field, "holds a PEM block of the type %.40s, and needs one of the type %s", all[0][1], wanted[0])
	}
	return found, nil
}

// Expires is when the first of the client's certificates runs out. It is nil if there are none.
func (t *TLS) Expires() (first *time.Time) {
	if t == nil {
		return nil
	}
	for _, c := range Parse(t.ClientCertificate) {
		if first == nil || c.NotAfter.Before(*first) {
			first = &c.NotAfter
		}
	}
	return first
}

// Describe names the certificates in PEM that Check has passed.
func Describe(text string) string {
	var names []string
	for _, c := range Parse(text) {
		name := cmp.Or(c.Subject.CommonName, c.Subject.String(), "unnamed")
		names = append(names, fmt.Sprintf("%q, valid until %s", name, c.NotAfter.UTC().Format("2 Jan 2006")))
	}
	return strings.Join(names, "; ")
}
