package instance

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
	"github.com/geoedge/geoedge/internal/report"
)

// Reporting is a handler's options for reports and counts.
type Reporting struct {
	Secret  *peers.Secret // or nil, which opens nothing
	Options string        // as in report.Report
	Version string
}

var errNoReportSecret = errors.New("this needs the report secret in the Authorization header")

// serveReport writes its own errors, since a site's error pages could change their status.
func (in *Instance) serveReport(w http.ResponseWriter, r *http.Request) error {
	in.Config.Hooks.SkipLog(r.Context())
	in.closeIfLeaving(w)
	opened := slices.ContainsFunc(in.siblings, func(other *Instance) bool {
		return other.Config.Reporting.Secret.OpensReport(r)
	})
	switch {
	case !opened:
		w.Header().Set("WWW-Authenticate", `Bearer realm="report"`)
		WriteText(w, http.StatusForbidden, errNoReportSecret.Error())
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		WriteText(w, http.StatusMethodNotAllowed, "a report takes GET")
	default:
		writeReport(w, r, in.report(r))
	}
	return nil
}

// writeReport compresses if it may, since each name server asks every few seconds.
func writeReport(w http.ResponseWriter, r *http.Request, content report.Report) {
	w.Header().Set("Content-Type", "application/json")
	var out io.Writer = w
	if slices.Contains(strings.Split(strings.ReplaceAll(r.Header.Get("Accept-Encoding"), " ", ""), ","), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		out = packer
	}
	_ = json.NewEncoder(out).Encode(content) // a reader that has left will ask again
}

// report covers all of the site's handlers.
func (in *Instance) report(r *http.Request) report.Report {
	stored, cluster := in.folder.store.Stats(), in.Member.Stats()
	content := report.Report{
		Version: in.Config.Reporting.Version, ID: cluster.ID, Options: in.Config.Reporting.Options, Traffic: in.Traffic(),
		TCP:  tcp.Settings(),
		Disk: report.Disk{Objects: int64(stored.Objects), Bytes: stored.Bytes, MaxBytes: stored.MaxBytes},
	}
	content.State, content.Cause = in.Health()
	if content.State == report.OK {
		content.Cause = ""
	}
	if content.State != report.DiskFailing { // a frozen disk would hold up the report that says so
		content.Disk.FreeBytes = in.folder.store.FreeBytes()
	}
	if r.TLS != nil {
		content.CertificateEnd = in.Config.Hooks.CertificateEnd(r)
	}
	for _, edge := range cluster.Unlisted {
		content.Unlisted = append(content.Unlisted, edge.ID)
	}
	var seen []*Instance
	for _, other := range slices.Concat([]*Instance{in}, in.siblings) {
		if !slices.ContainsFunc(seen, other.SharesObjects) {
			seen = append(seen, other)
			other.folder.usage.AddTo(&content, other.Config.Namespace)
			addPeers(&content, other.Member.Stats().Peers)
			other.addFinds(&content)
		}
	}
	in.addEarlierOrigins(&content)
	query := r.URL.Query()
	if from, err := time.Parse(time.DateOnly, query.Get("days_from")); err == nil {
		content.DaysFrom, content.Days = from, slices.DeleteFunc(content.Days, func(p report.Period) bool { return p.Start.Before(from) })
	}
	if query.Has("since") {
		content.Connections, content.Cursor = in.siblings[0].shared.viewers.Since(query.Get("since"))
	}
	content.Time = time.Now().UTC()
	return content
}

// addPeers only adds to the queue of a peer that another namespace has too.
func addPeers(content *report.Report, all []peers.PeerStats) {
	for _, p := range all {
		i := slices.IndexFunc(content.Peers, func(known report.Peer) bool { return known.URL == string(p.Peer) })
		if i < 0 {
			i = len(content.Peers)
			content.Peers = append(content.Peers, report.Peer{
				URL: string(p.Peer), ID: p.ID, Self: p.Self, Shield: p.Shield, Up: p.Up, Error: p.Error, WrongSecret: p.WrongSecret,
			})
		}
		content.Peers[i].QueuedPurges += p.Queued
		content.Peers[i].QueuedSeconds = max(content.Peers[i].QueuedSeconds, int64(p.QueuedFor.Seconds()))
	}
}

// CountRefusal keeps an edge that turns viewers away from looking free of errors.
func (in *Instance) CountRefusal(r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, RoutePrefix) && in.group.awaitStart() {
		in.shared.objects.CountRefusal()
	}
}

// serveObject counts only what exists among the files, and by its path alone.
func (in *Instance) serveObject(w http.ResponseWriter, r *http.Request, opts cache.Options) error {
	in.siblings[0].shared.viewers.Note(r)
	err := in.Cache.Serve(w, r, opts)
	if err == nil && r.Method == http.MethodGet {
		in.shared.hot.Count(r.URL.Path)
	}
	return err
}
