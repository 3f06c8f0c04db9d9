package certshare

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// claimLife lets others try when an order hangs.
	claimLife    = 2 * time.Minute
	pollInterval = 300 * time.Millisecond
)

// Claims are the names whose certificate this process is ordering, or wants to. They outlive a reload.
type Claims struct {
	id string // breaks ties

	mu    sync.Mutex
	until map[string]time.Time
}

// NewClaims returns an empty set.
func NewClaims() *Claims { return &Claims{id: rand.Text(), until: map[string]time.Time{}} }

func (c *Claims) raise(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until[name] = time.Now().Add(claimLife)
}

func (c *Claims) lower(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.until, name)
}

func (c *Claims) has(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.until[name])
}

// takeTurn returns when this edge alone claims the name, and has its peers' newest certificates for it.
//
// This is Lamport's one-bit algorithm. An edge claims first and looks second, so of two edges at
// least one sees the other. The one with the higher ID then withdraws until the lower has finished.
func (s *Storage) takeTurn(ctx context.Context, name string) error {
	if s.Serving != nil {
		select {
		case <-s.Serving:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for claiming := true; ; {
		if claiming {
			s.Claims.raise(name)
		} else {
			s.Claims.lower(name)
		}
		replies := s.askAll(ctx, name)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if claiming && !slices.ContainsFunc(replies, func(r reply) bool { return r.Claims }) {
			s.takeFrom(ctx, name, replies)
			return nil
		}
		claiming = !slices.ContainsFunc(replies, func(r reply) bool { return r.Claims && r.ID < s.Claims.id })
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeFrom logs what goes wrong, since the edge can still order its own certificate.
func (s *Storage) takeFrom(ctx context.Context, name string, replies []reply) {
	for _, r := range replies {
		log := s.Log.With(zap.String("identifier", name), zap.String("peer", string(r.peer)))
		if r.err != nil {
			log.Warn("could not ask a peer for its certificate", zap.Error(r.err))
		}
		for _, b := range r.Bundles {
			adopted, err := adopt(ctx, s.Storage, name, b)
			if err != nil {
				log.Error("could not take a peer's certificate", zap.Error(err))
			} else if adopted {
				log.Info("took a peer's certificate", zap.String("issuer", b.Issuer))
			}
		}
	}
}
