package certshare

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	route        = "/v1/certificate"
	peerTimeout  = 5 * time.Second
	maxReplySize = 1 << 20
)

// Peer is an edge's URL, without a path.
type Peer string

// ParsePeer takes an IP address, or the form of media_cache's peers but only with HTTPS.
func ParsePeer(text string) (Peer, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return Peer("https://" + netip.AddrPortFrom(addr, 443).String()), nil
	}
	u, err := url.Parse(strings.TrimRight(text, "/,"))
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) ||
		strings.Count(u.Host, ":") > 1 && u.Host[0] != '[' {
		return "", fmt.Errorf("%q is not an edge's HTTPS address, such as 192.0.2.1 or https://[2001:db8::1]:8443", text)
	}
	return Peer(u.String()), nil
}

// reply is what a peer says of one name.
type reply struct {
	ID      string   `json:"id"`
	Claims  bool     `json:"claims"`
	Bundles []bundle `json:"bundles"`

	peer Peer
	err  error
}

// ServeHTTP answers a peer.
func (s *Storage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Under any other name the connection's key is a site's, which a CDN in front may hold too.
	private := r.TLS != nil && r.TLS.ServerName == Site
	if !private || !s.Identity.admits(r.Header.Get("Authorization")) || r.URL.Path != route {
		http.NotFound(w, r)
		return
	}
	name := r.URL.Query().Get("name")
	// The claim is read first: once it has ended, the files are whole.
	answer := reply{ID: s.Claims.id, Claims: s.Claims.has(name)}
	if !answer.Claims {
		answer.Bundles = bundlesOf(r.Context(), s.Storage, name)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(answer) // It fails only when the peer has gone.
}

// askAll leaves out this edge's own reply, since every edge may have the same list.
func (s *Storage) askAll(ctx context.Context, name string) []reply {
	replies := make([]reply, len(s.Peers))
	var asking sync.WaitGroup
	for i, peer := range s.Peers {
		asking.Go(func() {
			r, err := s.ask(ctx, peer, name)
			r.peer, r.err = peer, err
			replies[i] = r
		})
	}
	asking.Wait()
	return slices.DeleteFunc(replies, func(r reply) bool { return r.ID == s.Claims.id })
}

func (s *Storage) ask(ctx context.Context, peer Peer, name string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(peer)+route+"?name="+url.QueryEscape(name), nil)
	if err != nil {
		return reply{}, err
	}
	request.Host = Site
	request.Header.Set("Authorization", s.Identity.authorization)
	response, err := s.Identity.client.Do(request)
	if _, stranger := errors.AsType[x509.UnknownAuthorityError](err); stranger {
		return reply{}, errors.New("it has another secret")
	}
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	var r reply
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplySize)).Decode(&r)
	if err != nil || response.StatusCode != http.StatusOK {
		return reply{}, fmt.Errorf("it answered %d without certificates; its share_certificates must stand alone in the site %s", response.StatusCode, Site)
	}
	return r, nil
}
