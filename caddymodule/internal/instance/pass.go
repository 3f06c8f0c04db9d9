package instance

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// Next is the rest of a site's handlers. It returns the status of an error that they leave unanswered, or 0.
type Next func(http.ResponseWriter, *http.Request) (failure int)

// Passes reports whether a request is one for the site's other handlers, and not for Serve.
func (in *Instance) Passes(r *http.Request) bool {
	return in.Config.Pass && in.group.awaitStart() && in.isViewer(r)
}

// Pass has the site's other handlers answer a request, and counts what they send. It returns
// the origin's ceiling if that refuses the request.
func (in *Instance) Pass(w *limits.Response, r *http.Request, next Next) error {
	if err := in.admitToOrigin(); err != nil {
		in.CountRefusal(r)
		w.Header().Set("Cache-Control", "no-store")
		return err
	}
	in.siblings[0].shared.viewers.Note(r)
	if name := in.Config.Cache.ServedBy; name != "" {
		w.Header().Set("X-Served-By", name)
	}
	p, path := &passage{ResponseWriter: w, in: in, network: w.Network, status: http.StatusOK}, r.URL.Path
	if r.ContentLength != 0 {
		r.Body = upload{r.Body, p}
	}
	defer p.end(r.Method, path) // also if the handler aborts by a panic
	failure := next(p, r)
	p.status = cmp.Or(failure, p.status)
	return nil
}

func (in *Instance) admitToOrigin() error {
	if in.Cache.IsLocal() {
		return nil
	}
	err := originBill{in}.Admit()
	if err == nil {
		originBill{in}.Charge(limits.MinCharge)
	}
	return err
}

// passage counts at each write, since one response may last for hours.
type passage struct {
	http.ResponseWriter
	in         *Instance
	network    *limits.Network // or nil
	fromOrigin limits.Meter
	status     int
}

func (p *passage) end(method, path string) {
	p.in.Cache.CountPassed(p.status)
	// An application's paths may be secrets, such as invitations.
	if p.in.Cache.IsLocal() && method == http.MethodGet && p.status < http.StatusBadRequest {
		p.in.shared.hot.Count(path)
	}
}

func (p *passage) sent(bytes int) {
	if !p.in.Cache.IsLocal() {
		originBill{p.in}.Charge(p.fromOrigin.Add(bytes))
	}
	p.in.Cache.CountPassedBytes(p.status, int64(bytes))
	p.in.folder.usage.NoteSent(int64(bytes))
}

// uploaded counts as traffic too, since the edge sends it on.
func (p *passage) uploaded(bytes int) {
	p.chargeNetwork(bytes)
	p.in.Cache.CountUpload(int64(bytes))
	p.in.folder.usage.NoteSent(int64(bytes))
}

// chargeNetwork is for the bytes that the limits.Response does not see.
func (p *passage) chargeNetwork(bytes int) {
	if p.network != nil {
		p.network.Charge(int64(bytes))
	}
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
	s.passage.chargeNetwork(n)
	return n, err
}
