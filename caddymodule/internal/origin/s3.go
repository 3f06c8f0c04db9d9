package origin

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Signer signs requests for a private bucket.
type Signer struct {
	keys   aws.Credentials
	region string
	signer *v4.Signer

	endpoints sync.Map // an origin's host to its endpoint
}

// NewSigner uses the given keys and looks for no others.
func NewSigner(keyID, secret, region string) *Signer {
	return &Signer{
		keys:   aws.Credentials{AccessKeyID: keyID, SecretAccessKey: secret},
		region: region,
		signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
	}
}

// emptyBodyHash is the SHA-256 of nothing.
const emptyBodyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// sign must come before the headers that need no signature are added, since a
// proxy in front of the bucket may rewrite those.
func (s *Signer) sign(req *http.Request) error {
	req.Header.Set("X-Amz-Content-Sha256", emptyBodyHash)
	return s.signer.SignHTTP(req.Context(), s.keys, req, emptyBodyHash, "s3", s.region, time.Now())
}

// s3Parameters select something other than an object's current bytes.
var s3Parameters = []string{
	"acl", "annotation", "attributes", "awsaccesskeyid", "expires", "legal-hold", "partnumber", "retention",
	"select", "signature", "tagging", "torrent", "uploadid", "uploads", "versionid",
	// These act on a bucket, which a path names when the origin has no prefix.
	"accelerate", "analytics", "cors", "delimiter", "encryption", "events", "inventory", "lifecycle", "list-type",
	"location", "logging", "marker", "max-keys", "metrics", "notification", "object-lock", "policy", "policystatus",
	"prefix", "replication", "requestpayment", "session", "versioning", "versions", "website",
}

// ActsOnS3 reports whether a signed request must not carry this query parameter.
func ActsOnS3(name string) bool {
	name = strings.ToLower(name)
	return name == "*" || slices.Contains(s3Parameters, name) ||
		strings.HasPrefix(name, "response-") || strings.HasPrefix(name, "x-amz-")
}
