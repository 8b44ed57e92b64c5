package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// publicRoots are Mozilla's, as PEM. This machine's own bundle may have private
// authorities in it, such as that of a company's proxy, so it is never read.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func readRoots(path string) ([]byte, error) {
	if path == "" {
		return publicRoots(), nil
	}
	roots, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading CA_BUNDLE: %w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(roots) {
		return nil, fmt.Errorf("CA_BUNDLE is %s, which has no PEM certificate", path)
	}
	return roots, nil
}
