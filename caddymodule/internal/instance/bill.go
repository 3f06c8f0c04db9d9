package instance

import (
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/internal/report"
)

// Ceilings are a handler's limits on the bill. Zero is none.
type Ceilings struct {
	Traffic        limits.Traffic
	Origin, Client int64
}

// AdmitViewer returns the ceiling that refuses a request, and sets the refusal's headers. Otherwise
// it has the response charged to the client's network.
func (in *Instance) AdmitViewer(w *limits.Response, r *http.Request, client func(*http.Request) netip.Addr) (exceeded *limits.Exceeded) {
	if !in.group.awaitStart() {
		return nil
	}
	traffic, perClient := smallestLimit(in.siblings), in.Config.Ceilings.Client
	if !traffic.Stop && perClient == 0 || !in.isViewer(r) {
		return nil
	}
	if traffic.Stop {
		exceeded = traffic.Admit(in.sentThisMonth(traffic), time.Now())
	}
	if exceeded != nil {
		in.CountRefusal(r)
	} else if perClient > 0 {
		w.Network, exceeded = limits.NetworksUnder(perClient).Admit(client(r), time.Now())
	}
	if exceeded != nil {
		in.Cache.SetDefaultHeaders(w.Header())
		w.Header().Set("Cache-Control", "no-store")
	}
	return exceeded
}

// isViewer leaves out health, reports, purges and peers.
func (in *Instance) isViewer(r *http.Request) bool {
	mayPurge := r.Method == methodPurge || r.Method == http.MethodGet && !in.Config.Pass // an application has tokens of its own
	isPurge := mayPurge && in.Member.Authorized(r)
	return !isPurge && !strings.HasPrefix(r.URL.Path, RoutePrefix)
}

// originBill is an instance's origin.Bill.
type originBill struct{ *Instance }

func (b originBill) Charge(bytes int64) { b.shared.charged.Add(bytes) }

func (b originBill) Admit() error {
	limit := b.Config.Ceilings.Origin
	if limit == 0 {
		return nil
	}
	exceeded := limits.AdmitFetch(limit, b.chargedToday(), time.Now())
	wasOver := b.overOriginLimit.Swap(exceeded != nil)
	if exceeded == nil {
		return nil
	}
	if !wasOver {
		b.Config.Log.Warn("this site has reached its origin_limit, so misses get 503 until midnight UTC", zap.Int64("limit_bytes", limit))
	}
	return exceeded
}

func (in *Instance) chargedToday() int64 { return in.folder.usage.ChargedToday(in.Config.Namespace) }

func (n *namespace) totals() report.Counts {
	totals := n.objects.Totals()
	totals.OriginCharged = n.charged.Load()
	return totals
}

// Traffic returns how near the site is to its ceilings. Of several origin limits, it gives the nearest.
func (in *Instance) Traffic() report.Traffic {
	limit := smallestLimit(in.siblings)
	traffic := report.Traffic{SentBytes: in.sentThisMonth(limit), LimitBytes: limit.Bytes, Stops: limit.Stop}
	traffic.Since, traffic.Until = limit.Month(time.Now())
	least := int64(math.MaxInt64)
	for _, other := range in.siblings {
		limit, charged := other.Config.Ceilings.Origin, other.chargedToday()
		if limit > 0 && limit-charged < least {
			traffic.OriginLimitBytes, traffic.OriginChargedBytes, least = limit, charged, limit-charged
		}
	}
	return traffic
}

// sentThisMonth covers all the sites, since an allowance is for a whole server.
func (in *Instance) sentThisMonth(limit limits.Traffic) (sent int64) {
	start, _ := limit.Month(time.Now())
	var counted []*folder
	for _, other := range in.group.instances {
		if !slices.Contains(counted, other.folder) {
			counted = append(counted, other.folder)
			sent += other.folder.usage.SentSince(start)
		}
	}
	return sent
}

func (in *Instance) overTrafficLimit() bool {
	limit := smallestLimit(in.siblings)
	if limit.Bytes == 0 {
		return false
	}
	sent := in.sentThisMonth(limit)
	over := limit.LeavesDNS(sent)
	wasOver := in.overLimit.Swap(over)
	switch {
	case !over || wasOver:
	case limit.Stop:
		in.Config.Log.Warn("this edge is near its traffic_limit, so it fails its health path, and will stop serving at the limit", zap.Int64("sent_bytes", sent))
	default:
		in.Config.Log.Warn("this edge is over its traffic_limit, so it fails its health path and serves on", zap.Int64("sent_bytes", sent))
	}
	return over
}

func smallestLimit(instances []*Instance) (smallest limits.Traffic) {
	for _, in := range instances {
		if limit := in.Config.Ceilings.Traffic; limit.Bytes > 0 && (smallest.Bytes == 0 || limit.Bytes < smallest.Bytes) {
			smallest = limit
		}
	}
	return smallest
}
