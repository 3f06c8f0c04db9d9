package origin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	listingPeek = 256

	// errorPeekWait is how long a body may take whose status is nearly always enough.
	errorPeekWait = time.Second
)

// peekedBody is a whole body, of which the start may have been read already.
type peekedBody struct {
	io.Reader
	io.Closer
	abort context.CancelFunc
	start []byte
	err   error // what cut start short, other than the body's end
}

// roundTrip also reads as much of the reply's body as classify needs.
func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	ctx, abort := context.WithCancel(req.Context())
	resp, err := c.Transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		abort()
		return nil, err
	}
	body := &peekedBody{Reader: resp.Body, Closer: resp.Body, abort: abort}
	switch resp.Body = body; {
	case resp.StatusCode == http.StatusOK && (mayBeListing(resp) || c.Signer != nil && resp.Header.Get("Etag") == ""):
		body.peek(listingPeek)
	case resp.StatusCode == http.StatusForbidden, resp.StatusCode/100 == 4 && c.Mode.Site:
		body.peek(maxErrorBody)
	case resp.StatusCode/100 == 4 || resp.StatusCode == http.StatusMovedPermanently && !c.Mode.Site:
		defer time.AfterFunc(errorPeekWait, abort).Stop()
		body.peek(maxErrorBody)
	}
	return resp, nil
}

func (b *peekedBody) peek(limit int64) {
	if b.start, b.err = io.ReadAll(io.LimitReader(b.Reader, limit)); b.err != nil {
		b.Reader = failedReader{b.err}
	}
	b.Reader = io.MultiReader(bytes.NewReader(b.start), b.Reader)
}

func (b *peekedBody) Close() error {
	defer b.abort()
	return b.Closer.Close()
}

// peeked returns what roundTrip read.
func peeked(resp *http.Response) ([]byte, error) {
	if body, ok := resp.Body.(*peekedBody); ok {
		return body.start, body.err
	}
	return nil, nil
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// errHungUp replaces a transport's io.EOF, which readers would take for the object's end.
var errHungUp = errors.New("the connection was closed before any reply")
