package geoedge

import (
	"context"
	"slices"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/file"
	"github.com/coredns/coredns/plugin/metadata"
	"github.com/coredns/coredns/plugin/secondary"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// passive plugins answer no ordinary query.
var passive = []string{"tls", "minimal", "transfer", "loop", "view"}

// neighboursIn describes the other plugins, once the servers have been built. It also takes
// the plugin that follows geoedge, because a configuration does not list
// one whose name differs from its directive.
func neighboursIn(config *dnsserver.Config, following plugin.Handler) authority.Neighbours {
	n := authority.Neighbours{Shuffles: config.Handler("loadbalance") != nil, FollowsCNAME: followsCNAME}
	if dnssec, ok := config.Handler("dnssec").(signer); ok {
		n.Sign = signWith(dnssec)
	}
	if config.Handler("metadata") != nil {
		n.Label = setMetadata
	}
	signs, passed := false, false
	for _, h := range config.Handlers() {
		switch name := h.Name(); {
		case name == pluginName:
			passed = true
		case name == "dnssec":
			signs = true
		case slices.Contains(passive, name):
		case passed:
			n.Later = append(n.Later, authority.Plugin{Name: name, Zones: backendZones(h)})
		case signs:
			n.Preempts = true
		}
	}
	if following != nil && !slices.Contains(dnsserver.Directives, following.Name()) {
		n.Later = append(n.Later, authority.Plugin{Name: following.Name(), Zones: backendZones(following)})
	}
	return n
}

func followsCNAME(ctx context.Context) bool {
	followed, _ := ctx.Value(dnsserver.LoopKey{}).(int)
	return followed > 0
}

// backendZones returns the zones of file, auto, secondary or dynupdate, and nil for another plugin.
// Those of auto are the ones within which it looks for files.
func backendZones(h plugin.Handler) []string {
	switch backend := h.(type) {
	case file.File:
		return backend.Names
	case *secondary.Secondary:
		return backend.Names
	case interface{ Origins() []string }:
		if h.Name() == "auto" {
			return backend.Origins()
		}
	case interface{ CacheBypassZones() []string }:
		if h.Name() == "dynupdate" {
			return backend.CacheBypassZones()
		}
	}
	return nil
}

// signer is the dnssec plugin.
type signer interface {
	Sign(state request.Request, now time.Time, server string) *dns.Msg
}

func signWith(dnssec signer) func(context.Context, dns.ResponseWriter, ...dns.RR) []dns.RR {
	return func(ctx context.Context, w dns.ResponseWriter, records ...dns.RR) []dns.RR {
		server := "" // labels the dnssec plugin's metrics
		if s, ok := ctx.Value(dnsserver.Key{}).(*dnsserver.Server); ok {
			server = s.Addr
		}
		return dnssec.Sign(request.Request{W: w, Req: &dns.Msg{Answer: records}}, time.Now().UTC(), server).Answer
	}
}

func setMetadata(ctx context.Context, edge string, reason steer.Reason) {
	metadata.SetValueFunc(ctx, "geoedge/edge", func() string { return edge })
	metadata.SetValueFunc(ctx, "geoedge/reason", reason.String)
}
