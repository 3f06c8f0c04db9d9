package origin

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Outcome is what a reply means.
type Outcome uint8

// The outcomes.
const (
	Failed      Outcome = iota
	Content             // Body holds Span of the object
	NotModified         // the copy is current
	Changed             // the version that was wanted is no longer there
	Gone                // there is no such object
	Refused             // the request is at fault, as with a key that the origin cannot take
	BadRange            // the range lies past the end, or was not answered usefully
)

// ErrRefused is in the Err of a Refused reply.
var ErrRefused = errors.New("the origin refuses this request")

// Reply is the result of a Fetch.
type Reply struct {
	Outcome         Outcome
	Err             error // why it is Failing or was Refused
	Status          int
	Source          string
	Header          http.Header
	Asked, Received time.Time
	Checked         time.Time // when an origin vouched for it, which through a shield may be earlier
	ShieldStatus    string    // the shield's cache status, if it is the Source

	// GoneAtSource says that the copy's own source called the object gone, whatever the
	// other origins went on to say.
	GoneAtSource bool

	Body *Body
	Span httpcache.Span // ends at httpcache.ToEnd if the size is unknown
	Size int64          // of the whole object, or httpcache.UnknownSize

	// NoStore says that Body may be shared but not stored. Either only the connection's end
	// ends it, so that a cut cannot be told from success, or the shield does not store it.
	NoStore bool
}

// Close ends the request, if there is one, whatever its outcome.
func (r *Reply) Close() {
	if r != nil && r.Body != nil {
		_ = r.Body.Close()
	}
}

// Denied reports whether a working origin has no object for the request.
func (r *Reply) Denied() bool { return r.Outcome == Refused || r.gone() }

func (r *Reply) gone() bool {
	return r.Outcome == Gone || r.Outcome == Content && r.Err == nil && (r.Status == http.StatusNotFound || r.Status == http.StatusGone)
}

// Failing reports whether the origin is in trouble. A site's then has Content, its error page.
func (r *Reply) Failing() bool { return r.Outcome == Failed || r.Outcome == Content && r.Err != nil }

// Whole reports whether Body is the entire object.
func (r *Reply) Whole() bool {
	return r.Span.Start == 0 && (r.Size == httpcache.UnknownSize || r.Span.End == r.Size)
}

func (r *Reply) classify(resp *http.Response, req Request) error {
	r.Status, r.Header = resp.StatusCode, resp.Header
	r.Header.Del(httpcache.StatusField) // a shield's
	if _, err := http.ParseTime(r.Header.Get("Date")); err != nil && r.Header != nil {
		r.Header.Set("Date", r.Received.UTC().Format(http.TimeFormat)) // RFC 9110, 6.6.1
	}
	if err := r.sort(resp, req); err != nil || r.Outcome != Content {
		return err
	}
	if r.Status == http.StatusPartialContent || !req.mode.Site {
		r.Status = http.StatusOK
	}
	if req.mode.Site {
		r.Header.Set(httpcache.StatusField, strconv.Itoa(r.Status))
	}
	return nil
}

func (r *Reply) sort(resp *http.Response, req Request) error {
	start, _ := peeked(resp) // whoever reads the body gets the error
	decodable := req.mode.Decodable(strings.Join(r.Header["Content-Encoding"], ","), strings.Join(r.Header["Cache-Control"], ","), req.Sent.Header())
	switch status := resp.StatusCode; {
	case !decodable && req.Range != httpcache.Whole:
		r.Outcome = BadRange // perhaps the whole can be decoded
	case !decodable:
		r.Outcome, r.Err = Refused, ErrCoding
	case status == http.StatusOK && listingPattern.Match(start):
		r.Outcome = Gone
	case status == http.StatusPartialContent && mayBeListing(resp) && req.Range != httpcache.Whole && r.Source != ShieldSource:
		r.Outcome = BadRange // so that it is asked for from its start
	case status == http.StatusPartialContent, status == http.StatusOK && isMislabelledPart(resp, req.Range):
		return r.takePart(resp, req.Range)
	case status == http.StatusOK || status == http.StatusNonAuthoritativeInfo:
		r.takeWhole(resp)
	case status == http.StatusNotModified && req.Copy.Want == NewerVersion:
		r.Outcome = NotModified
	case status == http.StatusPreconditionFailed && req.Copy.Want == SameVersion:
		r.Outcome = Changed
	case status == http.StatusRequestedRangeNotSatisfiable && req.Range != httpcache.Whole:
		r.Outcome = BadRange
	case req.mode.Site && status > http.StatusOK && status != http.StatusNotModified && r.Header != nil: // else the shield's own
		r.takeStatus(resp, req)
	case r.Source != ShieldSource:
		if r.Outcome, r.Err = judgeResponse(resp, req); r.Outcome == Failed {
			return r.Err
		}
	case status == http.StatusNotFound:
		r.Outcome = Gone
	case status == http.StatusBadRequest && resp.Header != nil: // the shield has described an origin's refusal
		r.Outcome, r.Err = Refused, ErrRefused
	default:
		return &Fault{Status: status}
	}
	return nil
}

func judgeResponse(resp *http.Response, req Request) (Outcome, error) {
	body, err := peeked(resp)
	if err != nil && resp.StatusCode == http.StatusForbidden {
		return Failed, fmt.Errorf("status 403, then: %w", err) // only the body tells a private key from a closed account
	}
	return judge(resp, body, req)
}

// isMislabelledPart catches servers, rclone's among them, that send a range with status 200.
func isMislabelledPart(resp *http.Response, asked httpcache.Range) bool {
	contentRange := resp.Header.Get("Content-Range")
	_, _, valid := httpcache.ParseContentRange(contentRange)
	return valid || contentRange != "" && asked != httpcache.Whole
}

func (r *Reply) takeWhole(resp *http.Response) {
	r.Outcome, r.Size, r.Span = Content, resp.ContentLength, httpcache.Span{End: resp.ContentLength}
	if resp.ContentLength < 0 {
		r.Size, r.Span = httpcache.UnknownSize, httpcache.Whole.Span
		r.NoStore = resp.ProtoMajor == 1 && len(resp.TransferEncoding) == 0
	}
}

func (r *Reply) takePart(resp *http.Response, asked httpcache.Range) error {
	contentRange := resp.Header.Get("Content-Range")
	span, size, ok := httpcache.ParseContentRange(contentRange)
	switch {
	case ok && span == asked.In(size) && (resp.ContentLength < 0 || resp.ContentLength == span.Len()):
		r.Outcome, r.Span, r.Size = Content, span, size
	case asked == httpcache.Whole:
		return fmt.Errorf("status %d with Content-Range %q, though no range was asked for", resp.StatusCode, contentRange)
	default:
		r.Outcome = BadRange
	}
	return nil
}
