package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
)

const (
	pictureSize = 300_000
	filmSize    = 20_000_000
	indexSize   = 100_000 // at the film's end
	playedSize  = 2_000_000

	iconPath = "/icon.png"
	filmPath = "/film.mp4"
	apiPath  = "/api/answer"

	// Chromium's flow control windows.
	streamWindow     = 6 * mib
	connectionWindow = 15 * mib
)

var picturePaths = func() (paths []string) {
	for id := range 20 {
		paths = append(paths, objectPath(id))
	}
	return paths
}()

// media is the bucket's files, and the certificate of every server.
type media struct {
	files     map[string][]byte
	ca        *rig.CA
	cert, key string
}

func newMedia(t rig.T) *media {
	m := &media{ca: rig.NewCA(t), files: map[string][]byte{
		iconPath: rig.Bytes(100, 1000), filmPath: rig.Bytes(101, filmSize), apiPath: rig.Bytes(102, 2000),
	}}
	for i, path := range picturePaths {
		m.files[path] = rig.Bytes(uint64(i), pictureSize)
	}
	m.cert, m.key = m.ca.Issue(siteName, bucketIP)
	return m
}

// view is something that a viewer waits for, from before its connection is made.
type view struct {
	name  string
	paths []string
	wait  func(*viewer) time.Duration
}

var (
	picture    = view{"picture", picturePaths[:1], func(v *viewer) time.Duration { return v.show(picturePaths[:1]) }}
	timeline   = view{"timeline", picturePaths, func(v *viewer) time.Duration { return v.show(picturePaths) }}
	film       = view{"video", []string{filmPath}, (*viewer).play}
	besideFilm = view{"timeline-beside-video", nil, (*viewer).showBesideVideo}
	apiCall    = view{"call", []string{apiPath}, func(v *viewer) time.Duration { return v.show([]string{apiPath}) }}
)

// viewer is a browser that has no connection yet. It compares every byte that it reads.
type viewer struct {
	*longPath
	patience  context.Context
	transport http.RoundTripper
	close     func()
}

func (p *longPath) newViewer(patience context.Context, host *netns.Host) *viewer {
	return p.newViewerOf(patience, host, p.entry)
}

func (p *longPath) newViewerOf(patience context.Context, host *netns.Host, entry string) *viewer {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return host.DialContext(ctx, network, entry)
		},
		TLSClientConfig: &tls.Config{RootCAs: p.media.ca.Roots}, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxConnsPerHost: 1,
		HTTP2:           &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow},
	}
	if entry == bucketAddr {
		transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = 6, 6 // as browsers, for HTTP/1.1
	}
	return &viewer{p, patience, transport, transport.CloseIdleConnections}
}

func (p *longPath) newQUICViewer(patience context.Context, host *netns.Host) *viewer {
	var socket *net.UDPConn
	var err error
	host.Do(func() { socket, err = net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(viewerIP)}) })
	rig.Check(p, err)
	transport := &http3.Transport{
		Dial: func(ctx context.Context, _ string, trust *tls.Config, config *quic.Config) (*quic.Conn, error) {
			return quic.DialEarly(ctx, socket, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(p.entry)), trust, config)
		},
		TLSClientConfig: &tls.Config{RootCAs: p.media.ca.Roots}, DisableCompression: true,
		QUICConfig: &quic.Config{InitialStreamReceiveWindow: streamWindow, InitialConnectionReceiveWindow: connectionWindow},
	}
	return &viewer{p, patience, transport, func() {
		transport.Close()
		socket.Close()
	}}
}

func (v *viewer) get(path string) { v.open(path, "", 0, len(v.media.files[path])).Close() }

// open asks for a range or for all, reads the bytes from start to end, and returns what follows.
func (v *viewer) open(path, byteRange string, start, end int) io.ReadCloser {
	request, err := http.NewRequestWithContext(v.patience, http.MethodGet, "https://"+siteName+path, nil)
	rig.Check(v, err)
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	response, err := (&http.Client{Transport: v.transport, Timeout: rig.Patience}).Do(request)
	if err == nil {
		err = compare(response, v.media.files[path][start:end])
	}
	if v.patience.Err() != nil {
		return http.NoBody
	} else if err != nil {
		v.Fatalf("%s %s: %v", path, byteRange, err)
	}
	return response.Body
}

func compare(response *http.Response, want []byte) error {
	buffer := make([]byte, 32*kib)
	for piece := range slices.Chunk(want, len(buffer)) {
		if n, err := io.ReadFull(response.Body, buffer[:len(piece)]); !bytes.Equal(buffer[:n], piece) {
			return errors.Join(fmt.Errorf("the answer is %s, and its body is wrong", response.Status), err)
		}
	}
	return nil
}

func (v *viewer) openFilm(start, end int) io.ReadCloser {
	return v.open(filmPath, fmt.Sprintf("bytes=%d-", start), start, end)
}

func (v *viewer) show(paths []string) time.Duration {
	start := time.Now()
	var pictures sync.WaitGroup
	for _, path := range paths {
		pictures.Go(func() { v.get(path) })
	}
	pictures.Wait()
	return time.Since(start)
}

// play reads the film as a player does an MP4 whose index is at the end.
func (v *viewer) play() time.Duration {
	const header = 48
	start := time.Now()
	v.openFilm(0, header).Close()
	v.openFilm(filmSize-indexSize, filmSize).Close()
	defer v.openFilm(header, playedSize).Close()
	return time.Since(start)
}

// showBesideVideo is a timeline, just after another viewer has begun the film.
func (v *viewer) showBesideVideo() time.Duration {
	other := v.newViewer(v.patience, v.viewerHost)
	defer other.close()
	defer other.openFilm(0, pictureSize).Close()
	return v.show(picturePaths)
}
