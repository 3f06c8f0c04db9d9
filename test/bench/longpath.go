package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
)

// These exist only in a longPath's namespaces. The shield, or a second edge, shares the bucket's host.
const (
	viewerIP   = "192.0.2.1"
	edgeIP     = "192.0.2.2"
	bucketIP   = "192.0.2.3"
	bucketAddr = bucketIP + ":9000"
	siteName   = "media.test"
)

// longPath is a viewer's host, a near edge and a far bucket.
type longPath struct {
	bench
	media          *media
	viewerHost     *netns.Host
	bucketHost     *netns.Host
	entryHost      *netns.Host // the one that the viewer connects to
	entry          string      // its address
	bucketRequests atomic.Int64
	uploaded       atomic.Pointer[time.Time]
}

// farSettings is what far.Caddyfile and far.nginx.conf may refer to.
type farSettings struct {
	Dir, CA, Cert, Key          string
	Name, Bucket, Shield, Peers string
}

func (b bench) newLongPath(t *trial, m *media, seed uint64) *longPath {
	p := &longPath{bench: b, media: m, viewerHost: netns.NewHost(b), entry: bucketAddr}
	// Every host starts its connections with cubic, whatever this machine's default is.
	route := "congctl cubic"
	if t.noBBR {
		route = "congctl lock cubic"
	}
	viewer := netns.End{Host: p.viewerHost, IP: viewerIP, Route: route}
	bucket := netns.End{Host: netns.NewHost(b), IP: bucketIP, Route: route}
	p.entryHost, p.bucketHost = bucket.Host, bucket.Host
	near, far := t.row.legs(seed)
	if t.edge == "" {
		far.RoundTrip += near.RoundTrip
		netns.Join(b, viewer, bucket, far)
		p.startBucket(bucket.Host, t.h2Bucket)
		return p
	}
	edge := netns.End{Host: netns.NewHost(b), IP: edgeIP, Route: route}
	netns.Join(b, viewer, edge, near)
	netns.Join(b, edge, bucket, far)
	p.startBucket(bucket.Host, t.h2Bucket)
	p.entryHost, p.entry = edge.Host, rig.Addr(edgeIP, 443)
	s := farSettings{CA: m.ca.File, Cert: m.cert, Key: m.key, Name: siteName, Bucket: bucketAddr}
	if t.shield {
		s.Shield = bucketIP
		p.startFarCaddy(bucket, s)
	}
	if t.herald != nil {
		s.Peers = "https://" + bucketIP + " https://" + edgeIP
		p.startFarCaddy(bucket, s)
	}
	if t.edge == "nginx" {
		p.startFarNginx(edge, s)
	} else {
		p.startFarCaddy(edge, s)
	}
	return p
}

func (r *waitRow) legs(seed uint64) (near, far netns.Path) {
	near, far = netns.Path{RoundTrip: nearRoundTrip, Seed: seed}, netns.Path{RoundTrip: farRoundTrip, Seed: seed}
	switch {
	case r.cached:
		far.RoundTrip = 0 // It only fills the cache.
		if r.lossy {
			near.Loss = nearLoss
		}
	case r.lossy:
		far.Loss = farLoss
	}
	return near, far
}

func (p *longPath) startBucket(host *netns.Host, h2 bool) {
	var listener net.Listener
	var err error
	host.Do(func() { listener, err = net.Listen("tcp", bucketAddr) })
	rig.Check(p, err)
	server := &http.Server{
		Handler: http.HandlerFunc(p.serveBucket), Protocols: new(http.Protocols),
		TLSConfig: new(tls.Config), ErrorLog: log.New(io.Discard, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(h2)
	p.Cleanup(func() { server.Close() })
	go func() {
		if err := server.ServeTLS(listener, p.media.cert, p.media.key); !errors.Is(err, http.ErrServerClosed) {
			p.Fatalf("the bucket: %v", err)
		}
	}()
}

func (p *longPath) serveBucket(w http.ResponseWriter, r *http.Request) {
	body, found := p.media.files[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	p.bucketRequests.Add(1)
	w.Header().Set("Cache-Control", "public, max-age=315576000, immutable")
	w.Header().Set("Etag", fmt.Sprintf("%q", r.URL.Path))
	http.ServeContent(w, r, r.URL.Path, p.modified(r.URL.Path), bytes.NewReader(body))
}

func (p *longPath) renderFar(name string, s farSettings) string {
	var text bytes.Buffer
	rig.Check(p, configs.ExecuteTemplate(&text, name, s))
	return text.String()
}

func (p *longPath) startFarCaddy(at netns.End, s farSettings) {
	e := rig.NewEdge(p, at.IP, 443)
	e.Global, e.Env = p.renderFar("far global", s), []string{"SSL_CERT_FILE=" + s.CA, "SSL_CERT_DIR=" + e.Dir}
	at.Host.Do(func() { e.Start(p.renderFar("far site", s)) })
}

func (p *longPath) startFarNginx(at netns.End, s farSettings) {
	s.Dir = p.TempDir()
	config := rig.WriteFile(p, s.Dir+"/nginx.conf", p.renderFar("far.nginx.conf", s))
	at.Host.Do(func() {
		rig.Start(p, exec.Command(p.debianProgram("nginx", "nginx-light"), "-c", config)).WaitListening(p.entry)
	})
}
