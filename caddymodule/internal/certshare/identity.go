package certshare

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"math/big"
	"net/http"
	"time"
)

// Site is the name by which edges reach each other, on their HTTPS port. It is in no DNS.
const Site = "certificates.geoedge.invalid"

// minSecretLength is high because anyone can see the public key, and try guesses against it at home.
const minSecretLength = 32

// Identity is how edges prove to each other that they know the secret. The one that is asked proves it by
// TLS 1.3, with a key that is derived from the secret. The one that asks then sends a token that is derived too.
type Identity struct {
	// Certificate is Site's, and the only root that an edge trusts for it.
	Certificate tls.Certificate

	authorization string
	client        *http.Client
}

// NewIdentity gives the same result on every edge.
func NewIdentity(secret string) (*Identity, error) {
	if len(secret) < minSecretLength {
		return nil, fmt.Errorf("it has %d characters, but needs %d or more; make one with: openssl rand -hex 32", len(secret), minSecretLength)
	}
	certificate, err := selfSigned(ed25519.NewKeyFromSeed(derive(secret, "key")))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	client := &http.Client{
		Timeout: peerTimeout,
		Transport: &http.Transport{
			TLSClientConfig:   &tls.Config{ServerName: Site, RootCAs: roots, MinVersion: tls.VersionTLS13},
			DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Identity{certificate, authorizationFor(secret), client}, nil
}

func derive(secret, purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, []byte(secret), nil, "geoedge certificates v1 "+purpose, ed25519.SeedSize) // It fails only for a huge length.
	return key
}

func authorizationFor(secret string) string {
	return "Bearer " + hex.EncodeToString(derive(secret, "token"))
}

// IsFrom reports whether the identity was made from that secret.
func (i *Identity) IsFrom(secret string) bool { return i.admits(authorizationFor(secret)) }

func (i *Identity) admits(authorization string) bool {
	return subtle.ConstantTimeCompare([]byte(authorization), []byte(i.authorization)) == 1
}

func selfSigned(key ed25519.PrivateKey) (tls.Certificate, error) {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{Site},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key) // Ed25519 needs no randomness.
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
