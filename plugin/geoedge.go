package geoedge

import (
	"context"
	"strings"

	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/metadata"
	"github.com/coredns/coredns/plugin/pkg/nonwriter"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/notify"
)

// handler is a service's place in one chain of plugins.
type handler struct {
	service *service
	backend backend
}

// Name implements plugin.Handler.
func (h *handler) Name() string { return pluginName }

// ServeDNS implements plugin.Handler.
func (h *handler) ServeDNS(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	if reply := notify.Answer(r); reply != nil {
		return dns.RcodeSuccess, w.WriteMsg(reply)
	}
	return h.service.authority.Serve(ctx, &h.backend, w, r)
}

// Ready implements the ready plugin's Readiness. That plugin listens before geoedge has started.
func (h *handler) Ready() bool { return h.service.ready.Load() }

// CacheBypassZones keeps the cache plugin, which ignores client subnets, away from the zones.
func (h *handler) CacheBypassZones() []string {
	if len(h.service.authority.Blocks) == 0 { // a rate limit alone
		return nil
	}
	_ = h.service.findNeighbours() // start-up reports the error
	return h.service.authority.Apexes()
}

// backend implements authority.Backend.
type backend struct{ next plugin.Handler }

func (b *backend) Absent() bool { return b.next == nil }

func (b *backend) Pass(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	return plugin.NextOrFailure(pluginName, b.next, ctx, w, r)
}

func (b *backend) Ask(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) authority.BackendReply {
	recorder := nonwriter.New(w)
	rcode, err := b.Pass(ctx, recorder, r)
	return authority.BackendReply{Msg: recorder.Msg, Rcode: rcode, Err: err}
}

// Inspect learns of a wildcard from the file plugin's metadata.
func (b *backend) Inspect(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) authority.BackendReply {
	ctx = metadata.ContextWithMetadata(ctx)
	reply := b.Ask(ctx, w, r)
	if wildcard := metadata.ValueFunc(ctx, "zone/wildcard"); wildcard != nil {
		reply.Wildcard = strings.ToLower(wildcard())
	}
	return reply
}
