package s3_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

const purgeSecret = "a-secret-for-purges"

// privateSite is an edge with presigned, and its shield, before an origin that answers with the key's name.
type privateSite struct {
	t            *testing.T
	edge, shield *rig.Edge
	client       *http.Client

	mu    sync.Mutex
	asked []string // the origin's GET requests: their targets and headers
}

func startPrivateSite(t *testing.T, mode string) *privateSite {
	port := rig.Port(t)
	p := &privateSite{t: t, edge: rig.NewEdge(t, "127.0.0.1", port), shield: rig.NewEdge(t, "127.0.0.2", port), client: rig.Client(t, "127.0.0.1", nil)}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			p.mu.Lock()
			p.asked = append(p.asked, fmt.Sprint(r.RequestURI, " ", r.Header))
			p.mu.Unlock()
		}
		if r.URL.Path == "/missing" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "image/png")
		w.Header().Set("Cache-Control", "public, max-age=315576000, immutable")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(r.URL.Path[1:]))
	}))
	t.Cleanup(origin.Close)

	// Only the shield has an access log, which shows all that the edge tells it.
	for edge, log := range map[*rig.Edge]string{p.shield: "log", p.edge: ""} {
		edge.Global = "debug"
		edge.Start(fmt.Sprintf(`http://media.example.org:{$PORT} {
			%s
			@bucket path /in-path/*
			rewrite @bucket /{file}
			media_cache %s {
				min_free 0
				%s
				forward_headers Referer
				presigned old-key an-older-secret
				presigned %s %s
				purge_secret %s
				shield http://127.0.0.2:{$PORT}
			}
		}`, log, origin.URL, mode, keyID, secret, purgeSecret))
	}
	return p
}

func (p *privateSite) url(path string) string {
	return fmt.Sprintf("http://media.example.org:%d%s", p.edge.Port, path)
}

func (p *privateSite) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.asked)
}

// link signs with AWS's SDK for ten minutes, as the manual says: the bucket is the name's first label.
func (p *privateSite) link(input s3.GetObjectInput, changes ...func(*s3.Options)) string {
	input.Bucket = new("media")
	client := s3.New(s3.Options{
		Region: "eu-central-1", BaseEndpoint: new(fmt.Sprint("http://example.org:", p.edge.Port)),
		Credentials: credentials.NewStaticCredentialsProvider(keyID, secret, ""),
	}, changes...)
	signed, err := s3.NewPresignClient(client).PresignGetObject(p.t.Context(), &input, s3.WithPresignExpires(10*time.Minute))
	rig.Check(p.t, err)
	return signed.URL
}

// linkAt signs for ten minutes from any time.
func (p *privateSite) linkAt(path string, date time.Time) string {
	request := httptest.NewRequest(http.MethodGet, p.url(path+"?X-Amz-Expires=600"), nil)
	keys := aws.Credentials{AccessKeyID: keyID, SecretAccessKey: secret}
	link, _, err := v4.NewSigner().PresignHTTP(p.t.Context(), keys, request, "UNSIGNED-PAYLOAD", "s3", "auto", date)
	rig.Check(p.t, err)
	return link
}

var oddKeys = []string{"a.png", "two words.png", "c++ & go=1.png", "größe/猫.png", "100%~(a,b);'c'!*.png"}

func TestLinksOfTheSDKShareOneCopyAndStayAtTheEdge(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"query *", "site"} { // Both keep the whole query.
		t.Run(mode, func(t *testing.T) { testLinksOfTheSDK(t, startPrivateSite(t, mode)) })
	}
}

func testLinksOfTheSDK(t *testing.T, p *privateSite) {
	withOldKey := func(o *s3.Options) {
		o.Region, o.Credentials = "auto", credentials.NewStaticCredentialsProvider("old-key", "an-older-secret", "a-token")
	}
	// A forwarded header selects the copy, but its signature must not.
	page, samePage := p.link(s3.GetObjectInput{Key: new("page.html")}), p.link(s3.GetObjectInput{Key: new("page.html")}, withOldKey)
	for _, key := range oddKeys {
		const disposition = `attachment; filename="a b+ü.txt"`
		download := p.link(s3.GetObjectInput{Key: &key, ResponseContentType: new("text/plain"), ResponseContentDisposition: new(disposition)})
		got := rig.Get(t, p.client, download, "Referer", page)
		if string(got.Body) != key || got.Header.Get("Content-Type") != "text/plain" || got.Header.Get("Content-Disposition") != disposition {
			t.Errorf("%s gave %d %q with %v", download, got.Status, got.Body, got.Header)
		}

		plain, seconds := p.link(s3.GetObjectInput{Key: &key}, withOldKey), 0
		got = rig.Get(t, p.client, plain, "Range", "bytes=1-", "Referer", samePage)
		_, err := fmt.Sscanf(got.Header.Get("Cache-Control"), "private, max-age=%d", &seconds)
		if string(got.Body) != key[1:] || got.Header.Get("Content-Type") != "image/png" || got.Header.Get("Content-Disposition") != "" ||
			err != nil || seconds > 600 || seconds < 500 {
			t.Errorf("%s gave %d %q with %v", plain, got.Status, got.Body, got.Header)
		}
		if head, err := rig.Fetch(p.client, http.MethodHead, plain, "Referer", samePage); err != nil || head.Status != http.StatusOK {
			t.Errorf("HEAD of %s gave %d, %v", plain, head.Status, err)
		}
	}
	rig.MustRun(t, p.edge.Command("media-cache", "warm", p.link(s3.GetObjectInput{Key: new("warmed.png")})))

	if asked := p.requests(); len(asked) != len(oddKeys)+1 {
		t.Errorf("the origin got %q, want one request for each object", asked)
	}
	if !strings.Contains(p.shield.Log(), "key=%2Fa.png") {
		t.Error("the shield was never asked")
	}
	metrics := rig.Get(t, p.client, "http://"+p.edge.Admin+"/metrics").Body
	for place, text := range map[string]string{"the origin": fmt.Sprint(p.requests()), "the shield": p.shield.Log(), "a metric": string(metrics), "the log": p.edge.Log()} {
		if strings.Contains(text, "X-Amz") {
			t.Errorf("a link reached %s:\n%s", place, text)
		}
	}
}

func TestTheManualsCommandMakesALink(t *testing.T) {
	t.Parallel()
	p := startPrivateSite(t, "")
	rig.Program(t, "aws", "apt-get install awscli")
	script := recipe.Blocks(t, "private-media.md", "Private media", "sh")[0]
	script = rig.Localize(t, script, "links-1", keyID, "https://example.org", fmt.Sprint("http://example.org:", p.edge.Port), "report.pdf", `"$KEY"`)
	for _, key := range oddKeys[2:] {
		shell := exec.Command("sh", "-ec", script) // It signs, and connects to nothing.
		shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "LINK_SECRET=" + secret, "KEY=" + key}
		link := strings.TrimSpace(rig.MustRun(t, shell))
		if got := rig.Get(t, p.client, link); string(got.Body) != key {
			t.Errorf("%s gave %d %q", link, got.Status, got.Body)
		}
	}
}

func TestLinksOfRclone(t *testing.T) {
	t.Parallel()
	b, client := startBucket(t), rig.Client(t, "127.0.0.1", nil)
	objects := map[string][]byte{}
	for _, key := range oddKeys {
		objects[key] = []byte("rclone makes sure that it exists")
	}
	b.upload(objects)

	// The link names the bucket's own host, so this site has no name.
	edge := rig.StartEdge(t, strings.Replace(b.site(rightKeys+"\npresigned "+keyID+" "+secret), "\n", "\nuri strip_prefix /media/public\n", 1))
	for _, key := range oddKeys {
		printed := strings.Fields(b.client("link", "--expire", "10m", ":s3:media/public/"+key))
		link, err := url.Parse(printed[len(printed)-1])
		rig.Check(t, err)
		request, err := http.NewRequest(http.MethodGet, edge.URL(link.RequestURI()), nil)
		rig.Check(t, err)
		request.Host = link.Host
		response, err := client.Do(request)
		rig.Check(t, err)
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || string(body) != string(objects[key]) {
			t.Errorf("%s gave %d %q, %v", link, response.StatusCode, body, err)
		}
	}
}

func TestOnlyAValidLinkReachesTheCache(t *testing.T) {
	t.Parallel()
	p := startPrivateSite(t, "")
	if got := rig.Get(t, p.client, p.linkAt("/in-path/cached", time.Now())); string(got.Body) != "cached" {
		t.Fatalf("a link whose path is rewritten gave %d %q", got.Status, got.Body)
	}
	for cause, link := range map[string]func(path string) string{
		"only presigned": p.url,
		"has expired":    func(path string) string { return p.linkAt(path, time.Now().Add(-10*time.Minute)) },
		"in the future":  func(path string) string { return p.linkAt(path, time.Now().Add(time.Hour)) },
		"does not match": func(path string) string { return strings.Replace(p.linkAt("/other", time.Now()), "/other", path, 1) },
		"or any key": func(path string) string {
			return p.link(s3.GetObjectInput{Key: new(path[1:])}, func(o *s3.Options) {
				o.Credentials = credentials.NewStaticCredentialsProvider(keyID, "a guess", "")
			})
		},
	} {
		for _, path := range []string{"/cached", "/cold", "/missing"} {
			got := rig.Get(t, p.client, link(path))
			if got.Status != http.StatusForbidden || !strings.Contains(string(got.Body), cause) || got.CacheStatus() != "BYPASS" || got.Header.Get("Cache-Control") != "no-store" {
				t.Errorf("%s gave %d %q with %v, want 403 that says %q", link(path), got.Status, got.Body, got.Header, cause)
			}
		}
	}
	for method, want := range map[string]int{http.MethodOptions: http.StatusNoContent, http.MethodPost: http.StatusForbidden} {
		if got, err := rig.Fetch(p.client, method, p.linkAt("/cold", time.Now())); err != nil || got.Status != want {
			t.Errorf("%s gave %d, %v, want %d", method, got.Status, err, want)
		}
	}
	if asked := p.requests(); len(asked) != 1 {
		t.Errorf("the origin got %q, want the first request alone", asked)
	}

	if got := rig.Get(t, p.client, p.url("/_media_cache/health")); got.Status != http.StatusOK {
		t.Errorf("health gave %d", got.Status)
	}
	rig.Get(t, p.client, p.url("/cached"), "Authorization", purgeSecret)
	if got := rig.Get(t, p.client, p.linkAt("/cached", time.Now())); got.CacheStatus() != "MISS" || len(p.requests()) != 2 {
		t.Errorf("after a purge the object is a %s, and the origin got %q", got.CacheStatus(), p.requests())
	}
}

func TestBadPresignedKeysAreRefusedWithoutTheirSecret(t *testing.T) {
	t.Parallel()
	edge := rig.NewEdge(t, "127.0.0.1", rig.Port(t))
	for lines, cause := range map[string]string{
		"presigned " + secret:                               "takes KEY_ID SECRET",
		"presigned " + secret + " " + keyID:                 "write the ID first",
		"presigned a {env.UNSET}":                           "{env.UNSET} is empty",
		`presigned a ""`:                                    "must not be empty",
		"presigned a " + secret + "\npresigned a " + secret: "key 2: an earlier key has the same ID",
	} {
		if printed := edge.Refusal("http://:{$PORT} {\nmedia_cache http://127.0.0.1:1 {\n" + lines + "\n}\n}"); !strings.Contains(printed, cause) || strings.Contains(printed, secret) {
			t.Errorf("%s gave: %s", lines, printed)
		}
	}
}
