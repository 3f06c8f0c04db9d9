package peers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

const (
	helloTimeout = 3 * time.Second
	purgeTimeout = 15 * time.Second
	maxReply     = 8 << 10
)

var errSelf = errors.New("the peer is this edge")

// refusal is a peer's answer other than success.
type refusal struct {
	status   int
	fromEdge bool
	reason   string
}

func (r *refusal) Error() string {
	switch {
	case r.fromEdge:
		return fmt.Sprintf("status %d: %s", r.status, r.reason)
	case r.status == http.StatusForbidden:
		return "status 403; is purge_secret the same there?"
	}
	return fmt.Sprintf("status %d, but not from media_cache; does %s* reach it there?", r.status, RoutePrefix)
}

// client makes one member's requests to one peer. It follows no redirect and uses no
// proxy, so the secret goes to the configured address and nowhere else.
type client struct {
	*link
	cluster *Cluster
	secrets []*Secret
	secret  atomic.Int64 // which of them the peer last took
	options string
	names   []string
	name    atomic.Int64 // counts up to the next of names when one fails

	expecting atomic.Int64  // requests that wait for the peer's reply
	expected  chan struct{} // says that there has been one

	// Downloads have their own connections, or they would hold up purges and hellos.
	messages, objects *http.Transport
}

func newClient(cluster *Cluster, l *link, config Config) *client {
	c := &client{
		link: l, cluster: cluster, secrets: config.secrets(), options: config.Options, names: config.Names, expected: make(chan struct{}, 1),
		messages: newTransport(l.peer, config.Roots), objects: newObjectTransport(l.peer, config.Roots),
	}
	if len(c.names) == 0 {
		c.names = []string{""}
	}
	return c
}

func (c *client) closeIdle() {
	c.messages.CloseIdleConnections()
	c.objects.CloseIdleConnections()
}

func (c *client) currentName() string {
	_, host, _ := c.peer.parts()
	return cmp.Or(c.names[c.name.Load()%int64(len(c.names))], host)
}

// send completes a request whose URL has only a path and a query. It returns a reply
// only if another edge gave it. A peer that refuses one of two secrets gets the other at
// once, so edges agree for as long as they have one in common.
func (c *client) send(via http.RoundTripper, req *http.Request) (*http.Response, error) {
	scheme, _, port := c.peer.parts()
	req.URL.Scheme, req.URL.Host = scheme, strings.TrimSuffix(net.JoinHostPort(c.currentName(), port), ":"+defaultPorts[scheme])
	req.Header.Set("User-Agent", cmp.Or(req.UserAgent(), origin.UserAgent)) // a download's may be forwarded
	req.Header.Set(namespaceHeader, url.QueryEscape(c.cluster.namespace))
	req.Header.Set(optionsHeader, c.options)
	req.Header.Set(loopHeader, loopPrefix+c.cluster.id)
	first := c.secret.Load()
	resp, err := c.sendWith(via, req, c.secrets[first], len(c.secrets) > 1)
	if len(c.secrets) == 1 || !refusesSecret(err) {
		return resp, err
	}
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	if resp, err = c.sendWith(via, req, c.secrets[1-first], false); !refusesSecret(err) {
		c.secret.Store(1 - first)
	}
	return resp, err
}

func (c *client) sendWith(via http.RoundTripper, req *http.Request, secret *Secret, firstTry bool) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", secret.header)
	if firstTry {
		req.Header.Set(firstTryHeader, "true")
	}
	req.Header.Set(purgesHeader, c.cluster.statement().String())
	sent := time.Now()
	resp, err := via.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	id := resp.Header.Get(edgeHeader)
	if id != "" {
		c.id.Store(new(fmt.Sprintf("%.64s", id)))
	}
	switch id {
	case "":
		err = &refusal{status: resp.StatusCode}
	case c.cluster.id:
		err = errSelf
	default:
		if statement, ok := c.cluster.readStatement(resp.Header); ok {
			c.cluster.ledger.Answered(string(c.peer), sent, statement)
		}
		return resp, nil
	}
	if resp.ContentLength >= 0 && resp.ContentLength <= maxReply && via == c.messages {
		_, _ = io.Copy(io.Discard, resp.Body) // to keep the connection
	}
	_ = resp.Body.Close()
	return nil, err
}

func (c *client) call(ctx context.Context, method, route string, body []byte) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, route, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header["Idempotency-Key"] = nil // not sent, but lets net/http retry on a stale connection
	resp, err := c.send(c.messages, req)
	if err != nil {
		return reply{}, err
	}
	return readReply(resp)
}

func readReply(resp *http.Response) (reply, error) {
	defer resp.Body.Close()
	var answer reply
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if resp.StatusCode != http.StatusOK {
		return reply{}, &refusal{resp.StatusCode, true, answer.Error}
	}
	return answer, err
}

func post[M purgeRequest | warmRequest](ctx context.Context, c *client, route string, timeout time.Duration, message M) (reply, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.call(ctx, http.MethodPost, route, body)
}

// hello finds a name under which the peer serves the site, since a site may also have
// names that only this edge has.
func (c *client) hello(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	var errs []error
	for range c.names {
		_, err := c.call(ctx, http.MethodGet, HelloRoute, nil)
		if err == nil || errors.Is(err, errSelf) || errors.Is(err, errNoConnection) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("no reply within %v", helloTimeout)
		}
		errs = append(errs, err)
		c.name.Add(1)
	}
	return errors.Join(errs...)
}
