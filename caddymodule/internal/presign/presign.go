// Package presign checks S3 presigned URLs (Signature Version 4), by signing the request again.
package presign

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

const (
	maxLifetime = 7 * 24 * time.Hour // as in S3
	clockSkew   = 15 * time.Minute   // how far the signer's clock may be ahead, as in S3
)

// Why a request is refused. None holds any of its text, since they reach logs.
var (
	ErrUnsigned  = errors.New("this site serves only presigned URLs of Signature Version 4")
	ErrVersion2  = errors.New("the link has Signature Version 2; sign with version 4, which boto3 calls signature_version s3v4")
	ErrMalformed = errors.New("the URL's X-Amz parameters are incomplete, repeated or malformed")
	ErrLifetime  = errors.New("X-Amz-Expires must be from 1 to 604800 seconds")
	ErrExpired   = errors.New("the link has expired")
	ErrFuture    = errors.New("the link is dated in the future")
	ErrSignature = errors.New("the signature does not match this host, path and query, or any key")
	ErrOverride  = errors.New("a response parameter holds a control character")
	ErrSelector  = errors.New("the link has a versionId or a partNumber, but this site serves only whole, current objects")
)

// Keys maps a key's ID to its secret.
type Keys map[string]string

// Check returns what a request's link grants. sent is its URL before any rewrite, and kept is
// what the origin gets of a query.
func (keys Keys) Check(r *http.Request, sent *url.URL, kept httpcache.KeptQuery, now time.Time) (Grant, error) {
	l, err := parse(sent.RawQuery)
	if err != nil {
		return Grant{}, err
	}
	end := l.date.Add(l.lifetime)
	switch secret, known := keys[l.keyID]; {
	case !now.Before(end):
		return Grant{}, ErrExpired
	case l.date.After(now.Add(clockSkew)):
		return Grant{}, ErrFuture
	case !known || !l.covers(r, sent, secret):
		return Grant{}, ErrSignature
	case l.selectsBy("versionId", kept), l.selectsBy("partNumber", kept):
		return Grant{}, ErrSelector
	}
	grant := Grant{End: end}
	for i, name := range overridable {
		grant.overrides[i] = l.query.Get("response-" + strings.ToLower(name))
		if !httpguts.ValidHeaderFieldValue(grant.overrides[i]) {
			return Grant{}, ErrOverride
		}
	}
	return grant, nil
}

// link is a presigned URL's query, not yet believed.
type link struct {
	query         url.Values // less the signature
	signature     string
	keyID, region string
	date          time.Time
	lifetime      time.Duration
}

func parse(rawQuery string) (link, error) {
	query, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B")) // S3 takes a bare one as text
	if query.Has("AWSAccessKeyId") && !query.Has("X-Amz-Signature") {
		return link{}, ErrVersion2
	}
	if !query.Has("X-Amz-Signature") {
		return link{}, ErrUnsigned
	}
	if err != nil {
		return link{}, ErrMalformed // the pair that was left out would be unsigned
	}
	// The signer writes most of these anew, so it would not notice a change.
	for _, name := range []string{"Algorithm", "Credential", "Date", "Expires", "SignedHeaders", "Signature"} {
		if len(query["X-Amz-"+name]) != 1 {
			return link{}, ErrMalformed
		}
	}
	l := link{query: query, signature: query.Get("X-Amz-Signature")}
	query.Del("X-Amz-Signature")

	scope := strings.Split(query.Get("X-Amz-Credential"), "/") // KEY_ID/DAY/REGION/s3/aws4_request
	l.date, err = time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	if err != nil || len(scope) != 5 {
		return link{}, ErrMalformed
	}
	l.keyID, l.region = scope[0], scope[2]

	seconds, err := strconv.ParseUint(query.Get("X-Amz-Expires"), 10, 32)
	l.lifetime = time.Duration(seconds) * time.Second
	if err != nil || l.lifetime == 0 || l.lifetime > maxLifetime {
		return link{}, ErrLifetime
	}
	return l, nil
}

// selectsBy reports whether the link asks for other bytes by a parameter that the origin would not get.
func (l link) selectsBy(name string, kept httpcache.KeptQuery) bool {
	return l.query.Has(name) && !slices.Contains(kept, name) && !slices.Contains(kept, "*")
}

// covers reports whether the link was made for this request. A link for GET also allows HEAD.
// Browsers may spell a path otherwise than its signer did, so S3's own spelling counts too.
func (l link) covers(r *http.Request, sent *url.URL, secret string) bool {
	methods := []string{r.Method}
	if r.Method == http.MethodHead {
		methods = []string{http.MethodGet, http.MethodHead}
	}
	for _, method := range methods {
		for _, path := range slices.Compact([]string{httpcache.EscapePath(sent.Path), sent.EscapedPath()}) {
			target := url.URL{Scheme: "https", Host: r.Host, Path: sent.Path, RawPath: path, RawQuery: l.query.Encode()}
			if r.TLS == nil {
				target.Scheme = "http" // which decides the port that goes without saying
			}
			if l.matches(&http.Request{Method: method, URL: &target, Header: l.signedHeaders(r.Header)}, secret) {
				return true
			}
		}
	}
	return false
}

func (l link) signedHeaders(all http.Header) http.Header {
	signed := http.Header{}
	for name := range strings.SplitSeq(l.query.Get("X-Amz-SignedHeaders"), ";") {
		if values := all.Values(name); len(values) > 0 && name != "host" {
			signed[name] = values
		}
	}
	return signed
}

func (l link) matches(r *http.Request, secret string) bool {
	// A signer remembers a key for each region, and clients choose the region, so none is kept.
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping, o.DisableHeaderHoisting = true, true })
	payload := cmp.Or(l.query.Get("X-Amz-Content-Sha256"), "UNSIGNED-PAYLOAD")
	keys := aws.Credentials{AccessKeyID: l.keyID, SecretAccessKey: secret}
	signed, _, err := signer.PresignHTTP(r.Context(), keys, r, payload, "s3", l.region, l.date)

	// Comparing whole queries also holds the algorithm, the scope and the list of headers to what was signed.
	_, want, _ := strings.Cut(signed, "?")
	got := strings.ReplaceAll(r.URL.RawQuery, "+", "%20") + "&X-Amz-Signature=" + l.signature
	return err == nil && subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}
