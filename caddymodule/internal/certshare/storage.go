// Package certshare lets edges share each certificate, with no store but their own disks.
//
// CertMagic takes a lock before it orders or renews, and then looks in its storage again. Here that
// lock also waits for the edge's turn among its peers, and brings home any newer certificate that
// they have. So the first edge orders, and the others find that they need not.
//
// Nothing else crosses the network. A peer that does not reply counts as gone, so the worst that a
// partition can do is cause a second order.
package certshare

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"
	"golang.org/x/net/idna"
)

// issueLock, followed by a name, is CertMagic's lock for ordering or renewing.
const issueLock = "issue_cert_"

// Storage is Caddy's own files, and the peers that have the same certificates.
type Storage struct {
	certmagic.Storage
	Identity *Identity
	Peers    []Peer
	Claims   *Claims
	// Serving is closed once peers can see this edge's claims. It is nil if they never will.
	Serving chan struct{}
	Log     *zap.Logger
}

// String is what Caddy logs of a storage. Without it, Caddy would log every field, the identity's key too.
func (s *Storage) String() string { return fmt.Sprint(s.Storage) }

// Lock implements certmagic.Locker.
func (s *Storage) Lock(ctx context.Context, lock string) error {
	if err := s.Storage.Lock(ctx, lock); err != nil {
		return err
	}
	name, shared := subjectOf(lock)
	if !shared {
		return nil
	}
	err := s.takeTurn(ctx, name)
	if err != nil {
		_ = s.Unlock(context.WithoutCancel(ctx), lock) // A lock that stays behind goes stale in seconds.
	}
	return err
}

// RenewLockLease implements certmagic.LockLeaseRenewer. CertMagic keeps its lock through hours of
// retries, and calls this before each.
func (s *Storage) RenewLockLease(ctx context.Context, lock string, _ time.Duration) error {
	name, shared := subjectOf(lock)
	if !shared {
		return nil
	}
	if s.Claims.has(name) {
		s.Claims.raise(name)
		return nil
	}
	return s.takeTurn(ctx, name)
}

// GiveWay lets the peers try at once, when this edge has failed to get a name's certificate.
func (s *Storage) GiveWay(name string) {
	name, _ = subjectOf(issueLock + name)
	s.Claims.lower(name)
}

// Unlock implements certmagic.Locker.
func (s *Storage) Unlock(ctx context.Context, lock string) error {
	if name, shared := subjectOf(lock); shared {
		s.Claims.lower(name)
	}
	return s.Storage.Unlock(ctx, lock)
}

// subjectOf returns the name that a lock is for, as it stands in a certificate.
func subjectOf(lock string) (string, bool) {
	name, isIssue := strings.CutPrefix(lock, issueLock)
	name, err := idna.ToASCII(strings.ToLower(name))
	return name, isIssue && err == nil
}

var _ certmagic.LockLeaseRenewer = (*Storage)(nil)
