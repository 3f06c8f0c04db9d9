package cache

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// Error is a request that must be answered with an error. The response's headers
// are set, but nothing has been written.
type Error struct {
	Code  int
	Cause error

	status    Status
	ofVariant bool // a "not found" that says nothing of the object's other variants
}

func (e *Error) Error() string { return e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

// Causes of errors.
var (
	// ErrBroken means that a response was begun and cannot be finished. The caller
	// must abort it, so that the client does not take it for whole.
	ErrBroken = errors.New("the transfer is broken")

	ErrNotFound  = errors.New("no such object")
	ErrNotStored = errors.New("the object cannot be stored")

	errMethod   = errors.New("only GET, HEAD and OPTIONS are served")
	errUnstable = errors.New("the object keeps changing")
)

// statusClientGone is nginx's and Caddy's code for the logs; no client sees it.
const statusClientGone = 499

var errorCodes = []struct {
	cause  error
	code   int
	status Status
}{
	{errMethod, http.StatusMethodNotAllowed, Bypass},
	{httpcache.ErrRoot, http.StatusNotFound, Bypass},
	{httpcache.ErrBadPath, http.StatusBadRequest, Bypass},
	{httpcache.ErrTooLong, http.StatusRequestURITooLong, Bypass},
	{httpcache.ErrTooManyRanges, http.StatusRequestedRangeNotSatisfiable, Bypass},
	{httpcache.ErrForwardedTooLong, http.StatusRequestHeaderFieldsTooLarge, Bypass},
	{origin.ErrCoding, http.StatusNotAcceptable, Miss},
	{origin.ErrRefused, http.StatusBadRequest, Miss},
	{origin.ErrBusy, http.StatusServiceUnavailable, Miss},
	{origin.ErrTimeout, http.StatusGatewayTimeout, Miss},
	{context.Canceled, statusClientGone, Miss},
}

func notFound(status Status, ofVariant bool) error {
	return &Error{Code: http.StatusNotFound, Cause: ErrNotFound, status: status, ofVariant: ofVariant}
}

func asError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if exceeded, ok := errors.AsType[*limits.Exceeded](err); ok {
		return &Error{Code: exceeded.Status, Cause: exceeded, status: Miss}
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.cause) {
			return &Error{Code: known.code, Cause: known.cause, status: known.status}
		}
	}
	return &Error{Code: http.StatusBadGateway, Cause: fmt.Errorf("origin failed: %w", err), status: Miss}
}
