package origin

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// This file alone decides whether an error reply is about the key or about the origin. The
// codes and phrases are from the error lists, sources and users' reports of AWS, Backblaze,
// Cloudflare R2, Google, MinIO, Garage, Ceph and Wasabi. Other S3 services use AWS's codes.

// keyCodes are the only codes with which a provider's 403 is evidence that a key is missing
// or private. Any other is a failure, since deleting a copy cannot be undone.
var keyCodes = []string{"accessdenied", "forbidden", "nosuchkey", "nosuchversion", "notfound", "unauthorizedaccess"}

// bucketCodes say that the bucket's name is wrong.
var bucketCodes = []string{"nosuchbucket", "invalidbucketname", "nosuchwebsiteconfiguration"}

// signingCodes blame our keys, region or clock. Some come with 400.
var signingCodes = []string{
	"authorizationheadermalformed", "authorizationqueryparameterserror", "expiredrequest", "expiredtoken",
	"illegallocationconstraintexception", "invalidaccesskeyid", "invalidregion", "invalidsecurity", "invalidtoken",
	"malformedsecurityheader", "missingsecurityheader", "requestexpired", "requesttimetooskewed",
	"signaturedoesnotmatch", "tokenrefreshrequired", "xamzcontentsha256mismatch",
}

// accountCodes are the others that are about the origin whatever their status.
var accountCodes = []string{
	"accountproblem", "accounttrouble", "allaccessdisabled", "badauthtoken", "expiredauthtoken", "incorrectendpoint",
	"notentitled", "notsignedup", "requesttimeout", "userprojectaccountproblem", "userprojectinvalid", "userprojectmissing",
}

// accountPhrases give away an error about the origin that has a general code, such as AccessDenied.
var accountPhrases = []string{
	"cap exceeded", "quota", "billing", "payment", "suspended", "rate limit", "too many requests",
	"account is", "account has", "by this account", "not available in your location",
	"authorization", "invalid signature", "were not signed", "forbidden: no such key", "support anonymous access",
	"request has expired", "not valid yet", "valid date", "date is too old",
}

// requestStatuses refuse one request, as for a key that is too long, and say nothing of the origin.
var requestStatuses = []int{
	http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict,
	http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusUnsupportedMediaType,
	http.StatusUnprocessableEntity, http.StatusRequestHeaderFieldsTooLarge,
}

// Fault is a reply that shows its origin to be failing.
type Fault struct {
	Status  int
	Reason  string // may be empty; it names neither the origin nor the bucket
	Message string // the provider's own words, which may
}

// Summary is fit for anyone to read.
func (f *Fault) Summary() string {
	return strings.TrimSuffix(fmt.Sprintf("status %d, %s", f.Status, f.Reason), ", ")
}

func (f *Fault) Error() string {
	if f.Message == "" {
		return f.Summary()
	}
	return fmt.Sprintf("%s: %.300q", f.Summary(), f.Message)
}

// judge sorts a reply that is none of the answers that r asked for: Gone, Refused, or Failed
// with a *Fault. body is the start of the reply's.
func judge(resp *http.Response, body []byte, r Request) (Outcome, error) {
	doc, status := parseErrorDocument(body), resp.StatusCode
	fault := &Fault{Status: status, Reason: doc.Code, Message: doc.Message}
	code := strings.ToLower(strings.ReplaceAll(doc.Code, "_", ""))
	missing := status == http.StatusNotFound || status == http.StatusGone || status == http.StatusUnavailableForLegalReasons
	switch phrase := doc.accountPhrase(r.Key.Path); {
	case status/100 == 3:
		fault.Reason = strings.TrimPrefix(doc.Code+", and redirects are not followed; check the origin's URL and region", ", ")
	case slices.Contains(bucketCodes, code) && status/100 == 4 && r.namesBucket(doc.BucketName):
		return Gone, nil
	case slices.Contains(bucketCodes, code):
		fault.Reason += "; check the origin's URL"
	case missing, status == http.StatusUnauthorized && r.Forwards && !doc.fromProvider:
		return Gone, nil
	case slices.Contains(signingCodes, code):
		fault.Reason += "; check the s3 keys and region, and this machine's clock"
	case slices.Contains(accountCodes, code):
	case phrase != "":
		fault.Reason += " (" + phrase + ")"
	case resp.Header.Get("Cf-Mitigated") != "" || resp.Header.Get("Retry-After") != "": // a firewall or rate limit in front
	case status == http.StatusForbidden && (!doc.fromProvider || slices.Contains(keyCodes, code)):
		return Gone, nil
	case slices.Contains(requestStatuses, status) && r.Copy.Source == "": // a key that had an object is not odd
		return Refused, fmt.Errorf("%w: %s", ErrRefused, fault.Summary())
	}
	return Failed, fault
}

// namesBucket reports whether it may be the client that chose a bucket, which it does when the
// origin is a bare endpoint. named is the bucket in the error, if any.
func (r Request) namesBucket(named string) bool {
	return r.noPrefix && r.Copy.Source == "" && (named == "" || strings.HasPrefix(r.Key.Path+"/", "/"+named+"/"))
}

// errorDocument is S3's XML, the HTML of its website endpoints, or Backblaze's JSON.
type errorDocument struct {
	XMLName                            xml.Name `json:"-"`
	Code, Message, Details, BucketName string
	fromProvider                       bool // it is in a form that only storage services use
}

var (
	codePattern        = regexp.MustCompile(`^[\w.]{1,64}$`)
	websiteCodePattern = regexp.MustCompile(`<li>Code: (\w+)</li>`)
)

func parseErrorDocument(body []byte) (doc errorDocument) {
	if match := websiteCodePattern.FindSubmatch(body); match != nil {
		doc.Code, doc.fromProvider = string(match[1]), true
	} else if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		_ = json.Unmarshal(body, &doc) // a field of another type stays empty
	} else {
		_ = xml.NewDecoder(bytes.NewReader(body)).Decode(&doc) // a cut document has still given its code
		doc.fromProvider = doc.XMLName.Local == "Error"
	}
	if doc.Code = strings.TrimSpace(doc.Code); !codePattern.MatchString(doc.Code) || doc.XMLName.Local != "" && !doc.fromProvider {
		return errorDocument{}
	}
	return doc
}

// accountPhrase leaves out the names of keys, buckets and users, in which any word may occur.
func (doc errorDocument) accountPhrase(path string) string {
	var words []string
	if doc.fromProvider || strings.Contains(doc.Message, "cap exceeded") { // an application's JSON may speak of a user's account
		words = strings.Fields(strings.ReplaceAll(doc.Message+" "+doc.Details, path, "/"))
	}
	words = slices.DeleteFunc(words, func(word string) bool { return strings.ContainsAny(word, "/@") || strings.Contains(word, "arn:") })
	text := strings.ToLower(strings.ReplaceAll(doc.Code, "_", " ") + " " + strings.Join(words, " "))
	for _, phrase := range accountPhrases {
		if strings.Contains(text, phrase) {
			return phrase
		}
	}
	return ""
}

var listingPattern = regexp.MustCompile(`^\s*(<\?xml[^>]*>\s*)?<List(Bucket|AllMyBuckets|Versions|BucketVersions|MultipartUploads)Result[\s>]`)

// mayBeListing reports whether a success needs a look at its body. A bucket gives every
// object a tag, even a stored copy of a listing, and gives none to a listing.
func mayBeListing(resp *http.Response) bool {
	return resp.Header.Get("Etag") == "" && strings.Contains(resp.Header.Get("Content-Type"), "/xml")
}
