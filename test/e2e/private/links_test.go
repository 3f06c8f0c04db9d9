// Package private_test checks that private buckets and signed links give away no more than they should.
package private_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/geoedge/geoedge/test/rig"
)

// startOrigin answers with the query that it got.
func startOrigin(t *testing.T) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/failing" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "object?", r.URL.RawQuery)
	}))
	t.Cleanup(origin.Close)
	return origin.URL
}

func site(origin, directives, options string) string {
	return fmt.Sprintf("http://:{$PORT} {\n%s\nmedia_cache %s {\nmin_free 0\npresigned links a-secret\n%s\n}\n}", directives, origin, options)
}

func sign(t *testing.T, edge *rig.Edge, path string, query url.Values, date time.Time) string {
	request := httptest.NewRequest(http.MethodGet, edge.URL(path+"?X-Amz-Expires=600&"+query.Encode()), nil)
	keys := aws.Credentials{AccessKeyID: "links", SecretAccessKey: "a-secret"}
	link, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request, "UNSIGNED-PAYLOAD", "s3", "auto", date)
	rig.Check(t, err)
	return link
}

func TestLinksMeanWhatTheyDoToS3(t *testing.T) {
	t.Parallel()
	origin, client := startOrigin(t), rig.Client(t, "127.0.0.1", nil)
	edge := rig.StartEdge(t, site(origin, "", ""))

	const disposition = `attachment; filename="a,b.txt"`
	link := sign(t, edge, "/a", url.Values{
		"response-content-disposition": {disposition}, "response-content-language": {"sv"}, "response-cache-control": {"no-store"},
	}, time.Now())
	got := rig.Get(t, client, strings.NewReplacer("%3B", ";", "%3D", "=", "%2C", ",", "%20", "+").Replace(link))
	if h := got.Header; got.Status != 200 || h.Get("Content-Disposition") != disposition || h.Get("Content-Language") != "sv" || h.Get("Cache-Control") != "private, no-store" {
		t.Errorf("a link with bare punctuation gave %d %q with %v", got.Status, got.Body, h)
	}

	for link, want := range map[string]string{
		sign(t, edge, "/a", nil, time.Now().Add(5*time.Minute)):          "200 object?",
		sign(t, edge, "/a", url.Values{"versionId": {"v1"}}, time.Now()): "403 Forbidden: the link has a versionId",
		sign(t, edge, "/a", url.Values{"partNumber": {"2"}}, time.Now()): "403 Forbidden: the link has a versionId or a partNumber",
		edge.URL("/a?AWSAccessKeyId=links&Signature=abc%3D&Expires=1"):   "403 Forbidden: the link has Signature Version 2; sign with version 4, which boto3 calls signature_version s3v4",
	} {
		if got := rig.Get(t, client, link); !strings.HasPrefix(fmt.Sprintf("%d %s", got.Status, got.Body), want) {
			t.Errorf("%s gave %d %q, want %s", link, got.Status, got.Body, want)
		}
	}

	edge.Reload(site(origin, "", "query versionId"))
	if got := rig.Get(t, client, sign(t, edge, "/a", url.Values{"versionId": {"v1"}}, time.Now())); string(got.Body) != "object?versionId=v1" {
		t.Errorf("a version that the origin is asked for gave %d %q", got.Status, got.Body)
	}
}

func TestNoLogHoldsAUsableLink(t *testing.T) {
	t.Parallel()
	edge, client := rig.NewEdge(t, "127.0.0.1", rig.Port(t)), rig.Client(t, "127.0.0.1", nil)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	edge.Global = "debug"
	edge.Start(site(startOrigin(t), `log {
			output file access.log
			format console
		}
		log_append asked {uri}
		uri strip_prefix /bucket
		redir /moved /a?{query}
		error /broken "no {uri}" 500
		handle_errors {
			error "nor {uri}" 500
		}`, ""))

	var signatures []string
	for path, want := range map[string]int{"/a": 200, "/bucket/a": 200, "/moved": 302, "/failing": 502, "/broken": 500} {
		link := sign(t, edge, path, nil, time.Now())
		if got := rig.Get(t, client, link, "Referer", link); got.Status != want {
			t.Errorf("%s gave %d, want %d", path, got.Status, want)
		}
		signatures = append(signatures, link[strings.LastIndex(link, "=")+1:])
	}
	edge.Stop()

	access := rig.ReadFile(t, filepath.Join(edge.Dir, "access.log"))
	if lines := strings.Count(access, "handled request"); lines != len(signatures) || !strings.Contains(access, "X-Amz-Signature=REDACTED") {
		t.Errorf("the access log has %d requests:\n%s", lines, access)
	}
	if log := edge.Log(); !strings.Contains(log, "rewrote request") || !strings.Contains(log, "http.log.error") || strings.Contains(log, "handled request") {
		t.Errorf("the main log should have rewrites and errors, and no requests:\n%s", log)
	}
	for line := range strings.Lines(access + edge.Log()) {
		for _, signature := range signatures {
			if strings.Contains(line, signature) {
				t.Errorf("a link was logged: %s", line)
			}
		}
	}
}
