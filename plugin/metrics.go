package geoedge

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coredns/coredns/plugin"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/overview"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

var allMetrics []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	metric := prometheus.NewDesc(prometheus.BuildFQName(plugin.Namespace, pluginName, name), help, labels, nil)
	allMetrics = append(allMetrics, metric)
	return metric
}

var (
	answersMetric      = describe("answers_total", "Steered answers, by their first edge and what decided it.", "name", "edge", "reason")
	policyErrorsMetric = describe("policy_errors_total", "Answers for which the policy failed or chose nothing.", "name")
	addressUpMetric    = describe("address_up", "Whether an edge's address is up.", "name", "edge", "address")
	drainedMetric      = describe("edge_drained", "Whether an edge is drained, by the Corefile or by its own command.", "name", "edge")
	probeMetric        = describe("probe_duration_seconds", "How long the last probe of an address took.", "name", "edge", "address")
	databaseAgeMetric  = describe("database_age_seconds", "Time since a database file was built.", "name", "file")
	rateLimitedMetric  = describe("rate_limited_total", "UDP replies that rate_limit truncated.", "name")
	loadErrorsMetric   = describe("database_load_errors_total", "Changed database files that were refused.", "name")

	reloadFailedMetric = describe("reload_failed", "Whether the last reload failed.", "name")
	faultsMetric       = describe("faults", "Faults that the status page lists, by kind.", "name", "kind")
	reportUpMetric     = describe("report_up", "Whether an edge's report is current.", "name", "edge")
	certificateMetric  = describe("certificate_end_timestamp_seconds", "When an edge's certificate ends.", "name", "edge")
	monthSentMetric    = describe("month_sent_bytes", "What an edge has sent to viewers and peers in its month.", "name", "edge")
	trafficLimitMetric = describe("traffic_limit_bytes", "An edge's traffic_limit.", "name", "edge")
)

func init() { prometheus.MustRegister(&running) }

// running holds the blocks that have started. It reads their state when metrics are scraped.
var running blockList

type blockList struct {
	mu     sync.Mutex
	blocks []*authority.Block // oldest first
}

func (l *blockList) add(b *authority.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks = append(l.blocks, b)
}

func (l *blockList) remove(b *authority.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks = slices.DeleteFunc(l.blocks, func(other *authority.Block) bool { return other == b })
}

func (l *blockList) all() []*authority.Block {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.blocks)
}

// Describe implements prometheus.Collector.
func (l *blockList) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range allMetrics {
		out <- metric
	}
}

// Collect implements prometheus.Collector.
func (l *blockList) Collect(out chan<- prometheus.Metric) {
	s := scrape{out, map[series]bool{}}
	for _, b := range slices.Backward(l.all()) {
		s.answers(b)
		s.health(b)
		s.fleet(b.Config.Names[0], overview.Of(b.Monitor.Snapshot()))
		for _, file := range b.Monitor.Snapshot().Table.Database.Files {
			s.send(databaseAgeMetric, prometheus.GaugeValue, time.Since(file.Built).Seconds(), b.Config.Names[0], strings.ToValidUTF8(file.Name, "?"))
		}
		s.send(loadErrorsMetric, prometheus.CounterValue, float64(b.Monitor.LoadErrors()), b.Config.Names[0])
	}
	for name, count := range authority.RateLimited {
		s.send(rateLimitedMetric, prometheus.CounterValue, float64(count), name)
	}
}

// scrape sends each series once: several blocks have the same name during a reload, or in views.
type scrape struct {
	out  chan<- prometheus.Metric
	sent map[series]bool
}

type series struct {
	metric *prometheus.Desc
	labels string
}

func (s scrape) send(metric *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	if key := (series{metric, strings.Join(labels, " ")}); !s.sent[key] {
		s.sent[key] = true
		s.out <- prometheus.MustNewConstMetric(metric, kind, value, labels...)
	}
}

func (s scrape) answers(b *authority.Block) {
	for _, counts := range b.Counts {
		for edge, reasons := range counts.ByEdge {
			for reason := range steer.Reasons {
				s.send(answersMetric, prometheus.CounterValue, float64(reasons[reason].Load()),
					counts.Name, b.Config.Rules.Edges[edge].ID, reason.String())
			}
		}
		s.send(policyErrorsMetric, prometheus.CounterValue, float64(counts.PolicyErrors.Load()), counts.Name)
	}
}

var gauge = map[bool]float64{true: 1}

func (s scrape) fleet(name string, fleet overview.Fleet) {
	s.send(reloadFailedMetric, prometheus.GaugeValue, gauge[reloadFailed.Load()], name)
	for kind, n := range fleet.Faults() {
		s.send(faultsMetric, prometheus.GaugeValue, float64(n), name, string(kind))
	}
	for _, e := range fleet.Edges {
		s.send(drainedMetric, prometheus.GaugeValue, gauge[e.Drained()], name, e.ID)
		if e.Report == nil {
			continue
		}
		s.send(reportUpMetric, prometheus.GaugeValue, gauge[e.ReportState() == overview.ReportOK], name, e.ID)
		// These outlast the fetches, which fail once the certificate has ended.
		last := e.Report.Report
		if last == nil {
			continue
		}
		s.send(monthSentMetric, prometheus.GaugeValue, float64(last.Traffic.SentBytes), name, e.ID)
		if last.Traffic.LimitBytes > 0 {
			s.send(trafficLimitMetric, prometheus.GaugeValue, float64(last.Traffic.LimitBytes), name, e.ID)
		}
		if !last.CertificateEnd.IsZero() {
			s.send(certificateMetric, prometheus.GaugeValue, float64(last.CertificateEnd.Unix()), name, e.ID)
		}
	}
}

func (s scrape) health(b *authority.Block) {
	for i, edge := range b.Monitor.Snapshot().Edges {
		rule := b.Config.Rules.Edges[i]
		for _, address := range edge.Addresses {
			s.send(addressUpMetric, prometheus.GaugeValue, gauge[address.State == steer.Up], b.Config.Names[0], rule.ID, address.Addr.String())
			if status, ok := address.Probe(); ok {
				s.send(probeMetric, prometheus.GaugeValue, status.ProbeTime.Seconds(), b.Config.Names[0], rule.ID, address.Addr.String())
			}
		}
	}
}
