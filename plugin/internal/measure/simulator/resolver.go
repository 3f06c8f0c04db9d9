package main

import (
	"net/netip"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// resolver caches answers by their scope.
type resolver struct {
	addr             netip.Addr
	sendsSubnet      bool
	prefetches       bool    // as Unbound does: a hit in the last tenth of the TTL renews the answer
	firstServerShare float64 // of its queries; the rest go to the second name server

	cache  map[scope]cached
	scopes uint32 // a bit for each length in the cache
}

type scope struct{ first, bits uint32 }

func scopeOf(subnet, bits uint32) scope { return scope{subnet &^ (1<<(32-bits) - 1), bits} }

type cached struct {
	choice  steer.Choice
	expires time.Duration
}

func (r *resolver) client(subnet uint32) steer.Client {
	if r.sendsSubnet {
		return steer.Client{Subnet: address(subnet), SubnetBits: 24, Resolver: r.addr}
	}
	return steer.Client{Resolver: r.addr}
}

// resolve answers a user in a /24, and calls ask if it needs a name server.
func (r *resolver) resolve(subnet uint32, now time.Duration, ask func(*resolver, steer.Client) steer.Choice) steer.Choice {
	hit, ok := r.lookUp(subnet, now)
	if ok && (!r.prefetches || hit.expires-now > time.Duration(hit.choice.TTL)*time.Second/10) {
		return hit.choice
	}
	choice := ask(r, r.client(subnet))
	if r.cache == nil {
		r.cache = map[scope]cached{}
	}
	bits := uint32(min(choice.Scope, 24))
	r.cache[scopeOf(subnet, bits)] = cached{choice, now + time.Duration(choice.TTL)*time.Second}
	r.scopes |= 1 << bits
	if ok {
		return hit.choice
	}
	return choice
}

func (r *resolver) lookUp(subnet uint32, now time.Duration) (cached, bool) {
	for bits := 24; bits >= 0; bits-- {
		if r.scopes&(1<<bits) == 0 {
			continue
		}
		if hit := r.cache[scopeOf(subnet, uint32(bits))]; hit.expires > now {
			return hit, true
		}
	}
	return cached{}, false
}
