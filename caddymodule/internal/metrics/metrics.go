// Package metrics gives the figures of a configuration's caches to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
	"github.com/geoedge/geoedge/internal/report"
)

// metric reads one figure from a T.
type metric[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(T) float64
}

func newMetric[T any](kind prometheus.ValueType, name, help string, labels []string, value func(T) float64) metric[T] {
	return metric[T]{prometheus.NewDesc("caddy_media_cache_"+name, help, labels, nil), kind, value}
}

func oneIf(condition bool) float64 { return map[bool]float64{true: 1}[condition] }

const (
	counter = prometheus.CounterValue
	gauge   = prometheus.GaugeValue
)

var (
	byFolder     = []string{"path"}
	byNamespace  = []string{"path", "namespace"}
	byResult     = []string{"path", "namespace", "result"}
	byPeer       = []string{"path", "namespace", "peer"}
	byPeerResult = []string{"path", "namespace", "peer", "result"}
	byStatus     = []string{"path", "namespace", "status"}
	byUpstream   = []string{"path", "namespace", "upstream"}
)

var servedMetrics = []metric[cache.Served]{
	newMetric(counter, "requests_total", "Responses, by cache status.", byStatus,
		func(s cache.Served) float64 { return float64(s.Requests) }),
	newMetric(counter, "sent_bytes_total", "Bytes of objects sent to clients, by cache status.", byStatus,
		func(s cache.Served) float64 { return float64(s.Bytes) }),
}

var fetchedMetrics = []metric[cache.Fetched]{
	newMetric(counter, "origin_requests_total", "Requests to origins or the shield.", byUpstream,
		func(f cache.Fetched) float64 { return float64(f.Requests) }),
	newMetric(counter, "origin_failures_total", "Requests to origins or the shield that failed or were cut short.", byUpstream,
		func(f cache.Fetched) float64 { return float64(f.Failures) }),
	newMetric(counter, "origin_bytes_total", "Bytes received from origins or the shield.", byUpstream,
		func(f cache.Fetched) float64 { return float64(f.Bytes) }),
	newMetric(counter, "origin_wait_seconds_total", "Time spent waiting for the headers of origins or the shield.", byUpstream,
		func(f cache.Fetched) float64 { return f.Waiting.Seconds() }),
}

var folderMetrics = []metric[store.Stats]{
	newMetric(gauge, "size_bytes", "Disk charged against max_size.", byFolder,
		func(s store.Stats) float64 { return float64(s.Bytes) }),
	newMetric(gauge, "max_size_bytes", "The value of max_size.", byFolder,
		func(s store.Stats) float64 { return float64(s.MaxBytes) }),
	newMetric(gauge, "objects", "Objects on disk, whole or in part.", byFolder,
		func(s store.Stats) float64 { return float64(s.Objects) }),
	newMetric(gauge, "memory_bytes", "RAM that hot objects take.", byFolder,
		func(s store.Stats) float64 { return float64(s.MemoryBytes) }),
	newMetric(counter, "evictions_total", "Objects dropped for max_size, min_free or inactive.", byFolder,
		func(s store.Stats) float64 { return float64(s.Evictions) }),
	newMetric(counter, "damaged_total", "Files dropped for failing a check.", byFolder,
		func(s store.Stats) float64 { return float64(s.Damaged) }),
	newMetric(gauge, "indexed", "1 once the index lists every file.", byFolder,
		func(s store.Stats) float64 { return oneIf(s.Indexed) }),
}

func count(n int64) float64 { return float64(n) }

var (
	drainMetrics   = []metric[bool]{newMetric(gauge, "draining", "1 while the edge is draining.", nil, oneIf)}
	shieldMetrics  = []metric[int64]{newMetric(counter, "peer_sent_bytes_total", "Bytes of objects sent to other edges.", byNamespace, count)}
	purgeMetrics   = []metric[int64]{newMetric(counter, "purges_total", "Purges asked of this edge, by result.", byResult, count)}
	replicaMetrics = []metric[int64]{newMetric(counter, "replications_total", "Objects offered to a peer, by result.", byPeerResult, count)}
)

var clusterMetrics = []metric[peers.Stats]{
	newMetric(counter, "purges_received_total", "Purges that peers passed to this edge.", byNamespace,
		func(s peers.Stats) float64 { return float64(s.Received) }),
	newMetric(counter, "wrong_secrets_total", "Requests whose Authorization was not the purge secret, except other edges'.", byNamespace,
		func(s peers.Stats) float64 { return float64(s.WrongSecrets) }),
	newMetric(counter, "peer_wrong_secrets_total", "Requests of other edges whose secret was refused.", byNamespace,
		func(s peers.Stats) float64 { return float64(s.PeerWrongSecrets) }),
	newMetric(gauge, "unlisted_edges", "Edges that say hello, but are not among peers.", byNamespace,
		func(s peers.Stats) float64 { return float64(len(s.Unlisted)) }),
}

var trafficMetrics = []metric[report.Traffic]{
	newMetric(gauge, "traffic_bytes", "Bytes that all sites have sent in the month of this one's traffic_limit.", byNamespace,
		func(t report.Traffic) float64 { return float64(t.SentBytes) }),
	newMetric(gauge, "traffic_limit_bytes", "The value of traffic_limit, or 0.", byNamespace,
		func(t report.Traffic) float64 { return float64(t.LimitBytes) }),
}

var peerMetrics = []metric[peers.PeerStats]{
	newMetric(gauge, "peer_up", "1 if the last contact with the peer succeeded.", byPeer,
		func(p peers.PeerStats) float64 { return oneIf(p.Up) }),
	newMetric(gauge, "queued_purges", "Purges that the peer has yet to confirm.", byPeer,
		func(p peers.PeerStats) float64 { return float64(p.Queued) }),
	newMetric(counter, "queue_overflows_total", "Times that the peer's purges were dropped, as too many.", byPeer,
		func(p peers.PeerStats) float64 { return float64(p.Overflows) }),
}
