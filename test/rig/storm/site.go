// Package storm sets clients that stall or hang up on an edge, and checks what they cost it.
package storm

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	host = "media.example.org"
)

// Kind says how the origin treats an object.
type Kind string

// The kinds of object.
const (
	Public  Kind = "public"
	Private Kind = "private" // it passes through
	Slow    Kind = "slow"    // its body stops after the first bytes
)

// Options describe the edge.
type Options struct {
	Batch       bool   // media_cache_batch
	HTTP2Origin bool   // else HTTP/1.1
	OriginRate  int64  // bytes a second in all, as on a real link; zero for no limit
	MaxSize     int64  // zero for 1 GiB
	MemoryLimit string // GOMEMLIMIT, which Caddy otherwise takes from the machine
}

// Site is an edge with TLS, and an origin that has every object that Path names.
type Site struct {
	*rig.Edge
	t       rig.T
	tls     *tls.Config
	client  *http.Client
	maxSize int64
	names   atomic.Int64

	sent atomic.Int64 // bytes, by the origin
	rate int64
	link sync.Mutex
}

// Start returns once the edge serves.
func Start(t rig.T, opts Options) *Site {
	s, ca := &Site{Edge: rig.NewEdge(t, "127.0.0.1", rig.Port(t)), t: t, maxSize: opts.MaxSize, rate: opts.OriginRate}, rig.NewCA(t)
	s.tls, s.client = &tls.Config{RootCAs: ca.Roots, ServerName: host}, rig.Client(t, s.IP, ca.Roots)
	origin := httptest.NewUnstartedServer(http.HandlerFunc(s.serveOrigin))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetHTTP1(true)
	origin.Config.Protocols.SetUnencryptedHTTP2(true)
	origin.Start()
	t.Cleanup(func() {
		origin.CloseClientConnections()
		origin.Close()
	})

	versions := "1.1"
	if opts.HTTP2Origin {
		versions = "h2c"
	}
	if opts.Batch {
		s.Global = "servers {\nlistener_wrappers {\nmedia_cache_batch\ntls\n}\n}"
	}
	s.Env = []string{rig.PackagedGOGC(t)}
	if opts.MemoryLimit != "" {
		s.Env = append(s.Env, "GOMEMLIMIT="+opts.MemoryLimit)
	}
	if s.maxSize == 0 {
		s.maxSize = 1 << 30
	}
	certificate, key := ca.Issue(host)
	s.Start(fmt.Sprintf("%s:{$PORT} {\ntls %q %q\nmedia_cache %s {\npath cache\nmin_free 0\nmemory 0\nmax_size %d\ntransport http {\nversions %s\n}\n}\n}",
		host, certificate, key, origin.URL, s.maxSize, versions))
	return s
}

// Path names an object that nobody has asked for yet.
func (s *Site) Path(kind Kind, size int64) string {
	return fmt.Sprintf("/%s/%d/%d", kind, size, s.names.Add(1))
}

func parsePath(path string) (kind Kind, size int64, err error) {
	_, err = fmt.Sscan(strings.ReplaceAll(path, "/", " "), &kind, &size)
	return kind, size, err
}

// block is repeated to make every object. Its length is prime, so that a misplaced part shows.
var block = rig.Bytes(1, 1_048_573)

type repeated struct{}

func (repeated) ReadAt(p []byte, at int64) (n int, _ error) {
	for n < len(p) {
		n += copy(p[n:], block[(at+int64(n))%int64(len(block)):])
	}
	return n, nil
}

type countingWriter struct {
	http.ResponseWriter
	site *Site
}

func (w countingWriter) Write(p []byte) (int, error) {
	if s := w.site; s.rate > 0 {
		s.link.Lock()
		time.Sleep(time.Duration(len(p)) * time.Second / time.Duration(s.rate))
		s.link.Unlock()
	}
	n, err := w.ResponseWriter.Write(p)
	w.site.sent.Add(int64(n))
	return n, err
}

func (s *Site) serveOrigin(w http.ResponseWriter, r *http.Request) {
	kind, size, err := parsePath(r.URL.Path)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Etag", `"1"`)
	w.Header().Set("Content-Type", "video/mp4")
	switch kind {
	case Slow:
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = w.Write(block[:kib])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return
	case Private:
		w.Header().Set("Cache-Control", "private")
	case Public:
	}
	http.ServeContent(countingWriter{w, s}, r, "", time.Time{}, io.NewSectionReader(repeated{}, 0, size))
}

func (s *Site) url(path string) string { return fmt.Sprintf("https://%s:%d%s", host, s.Port, path) }

// Get reads and checks a whole object, and returns its cache status.
func (s *Site) Get(path string) string {
	s.t.Helper()
	_, size, err := parsePath(path)
	rig.Check(s.t, err)
	want := make([]byte, size)
	_, _ = repeated{}.ReadAt(want, 0)
	r := rig.Get(s.t, s.client, s.url(path))
	if r.Status != http.StatusOK || !bytes.Equal(r.Body, want) {
		s.t.Fatalf("%s gave %d with %d bytes, which are not its own", path, r.Status, len(r.Body))
	}
	return r.CacheStatus()
}

func (s *Site) wantHit(path string) {
	s.t.Helper()
	if status := s.Get(path); status != "HIT" {
		s.t.Fatalf("%s is a %s, not a HIT", path, status)
	}
}
