package certshare

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/caddyserver/certmagic"
)

// ownCA is the issuer of `tls internal`, whose root differs from edge to edge.
const ownCA = "local"

var keys = certmagic.StorageKeys

// bundle is the three files of one certificate.
type bundle struct {
	Issuer      string `json:"issuer"`
	Key         []byte `json:"key"`
	Certificate []byte `json:"certificate"`
	Metadata    []byte `json:"metadata"`
}

// bundlesOf returns a name's certificate from each issuer that has given one.
func bundlesOf(ctx context.Context, files certmagic.Storage, name string) []bundle {
	var bundles []bundle
	folders, _ := files.List(ctx, keys.CertsPrefix(""), false) // It fails until there is a first certificate.
	for _, folder := range folders {
		issuer := path.Base(folder)
		key, keyErr := files.Load(ctx, keys.SitePrivateKey(issuer, name))
		certificate, certificateErr := files.Load(ctx, keys.SiteCert(issuer, name))
		metadata, metadataErr := files.Load(ctx, keys.SiteMeta(issuer, name))
		if issuer != ownCA && errors.Join(keyErr, certificateErr, metadataErr) == nil {
			bundles = append(bundles, bundle{issuer, key, certificate, metadata})
		}
	}
	return bundles
}

// adopt stores a bundle if it is newer than the edge's own. That holds even if the edge's own has
// lost its key, because CertMagic takes the key away from a certificate that was revoked.
func adopt(ctx context.Context, files certmagic.Storage, name string, b bundle) (bool, error) {
	pair, err := tls.X509KeyPair(b.Certificate, b.Key)
	if err != nil {
		return false, err
	}
	if err := pair.Leaf.VerifyHostname(name); err != nil {
		return false, err
	}
	own, _ := files.Load(ctx, keys.SiteCert(b.Issuer, name)) // Any is better than none.
	if time.Now().After(pair.Leaf.NotAfter) || !pair.Leaf.NotBefore.After(issuedAt(own)) {
		return false, nil
	}
	metadata, err := withoutAccount(b.Metadata)
	if err != nil {
		return false, fmt.Errorf("its metadata: %w", err)
	}
	// The certificate goes last, so that a failure half-way is mended at the next turn.
	if err := files.Store(ctx, keys.SiteMeta(b.Issuer, name), metadata); err != nil {
		return false, err
	}
	if err := files.Store(ctx, keys.SitePrivateKey(b.Issuer, name), b.Key); err != nil {
		return false, err
	}
	return true, files.Store(ctx, keys.SiteCert(b.Issuer, name), b.Certificate)
}

// issuedAt returns the zero time for anything but a certificate.
func issuedAt(chain []byte) time.Time {
	block, _ := pem.Decode(chain)
	if block == nil {
		return time.Time{}
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return time.Time{}
	}
	return leaf.NotBefore
}

// withoutAccount forgets whose order a certificate was. CertMagic would otherwise renew it as a
// replacement (RFC 9773), which a CA refuses to any account but the one that ordered it.
func withoutAccount(metadata []byte) ([]byte, error) {
	var resource struct {
		SANs       []string                   `json:"sans,omitempty"`
		IssuerData map[string]json.RawMessage `json:"issuer_data,omitempty"`
	}
	if err := json.Unmarshal(metadata, &resource); err != nil {
		return nil, err
	}
	delete(resource.IssuerData, "ca")
	delete(resource.IssuerData, "account")
	return json.MarshalIndent(resource, "", "\t")
}
