package instance

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"strings"
)

// Next is the rest of a site's handlers. It returns the status of an error that they leave unanswered, or 0.
type Next func(http.ResponseWriter, *http.Request) (failure int)

// Passes reports whether a request is one for the site's other handlers, and not for Serve.
func (in *Instance) Passes(r *http.Request) bool {
	if !in.group.awaitStart() || strings.HasPrefix(r.URL.Path, RoutePrefix) {
		return false
	}
	return r.Method != methodPurge || !in.Member.Authorized(r)
}

// Pass has the site's other handlers answer a request, and counts what they send.
func (in *Instance) Pass(w http.ResponseWriter, r *http.Request, next Next) {
	in.siblings[0].shared.viewers.Note(r)
	if name := in.Config.Cache.ServedBy; name != "" {
		w.Header().Set("X-Served-By", name)
	}
	p, path := &passage{ResponseWriter: w, in: in, status: http.StatusOK}, r.URL.Path
	if r.ContentLength != 0 {
		r.Body = upload{r.Body, p}
	}
	defer p.end(r.Method, path) // also if the handler aborts by a panic
	failure := next(p, r)
	p.status = cmp.Or(failure, p.status)
}

// passage counts at each write, since one response may last for hours.
type passage struct {
	http.ResponseWriter
	in     *Instance
	status int
}

func (p *passage) end(method, path string) {
	p.in.Cache.CountPassed(p.status)
	// An application's paths may be secrets, such as invitations.
	if p.in.Cache.IsLocal() && method == http.MethodGet && p.status < http.StatusBadRequest {
		p.in.shared.hot.Count(path)
	}
}

func (p *passage) sent(bytes int) {
	p.in.Cache.CountPassedBytes(p.status, int64(bytes))
	p.in.folder.usage.NoteSent(int64(bytes))
}

// uploaded counts as traffic too, since the edge sends it on.
func (p *passage) uploaded(bytes int) {
	p.in.Cache.CountUpload(int64(bytes))
	p.in.folder.usage.NoteSent(int64(bytes))
}

// Unwrap serves http.ResponseController.
func (p *passage) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p *passage) WriteHeader(status int) {
	p.status = status
	p.ResponseWriter.WriteHeader(status)
}

func (p *passage) Write(data []byte) (int, error) {
	n, err := p.ResponseWriter.Write(data)
	p.sent(n)
	return n, err
}

// Hijack keeps a WebSocket within the counts.
func (p *passage) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(p.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	return stream{conn, p}, buffers, nil
}

type upload struct {
	io.ReadCloser
	passage *passage
}

func (u upload) Read(data []byte) (int, error) {
	n, err := u.ReadCloser.Read(data)
	u.passage.uploaded(n)
	return n, err
}

type stream struct {
	net.Conn
	passage *passage
}

func (s stream) Read(data []byte) (int, error) {
	n, err := s.Conn.Read(data)
	s.passage.uploaded(n)
	return n, err
}

func (s stream) Write(data []byte) (int, error) {
	n, err := s.Conn.Write(data)
	s.passage.sent(n)
	return n, err
}
