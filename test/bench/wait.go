package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	nearRoundTrip = 30 * time.Millisecond
	farRoundTrip  = 160 * time.Millisecond
	farLoss       = 0.005
	nearLoss      = 0.01

	// idleTime is long enough for the kernel to take a connection for idle.
	idleTime = 3 * time.Second
	// trialGap keeps the bursts of work of trials that run side by side apart.
	trialGap = 400 * time.Millisecond
	// maxWait is when a viewer gives up.
	maxWait = 15 * time.Second
)

// setup is one way from a viewer to the bucket.
type setup struct {
	name     string
	always   bool   // whatever -servers says
	edge     string // "nginx", "media_cache", or "" for none
	h2Bucket bool
	shield   bool
	noBBR    bool // the kernel refuses it
	h3       bool // the viewer speaks it

	herald func(*viewer, view) // tells an edge beside the bucket of an upload
}

var (
	coldSetups = []setup{
		{name: "nginx", edge: "nginx"},
		{name: "media_cache", edge: "media_cache", always: true},
		{name: "HTTP/2 bucket", edge: "media_cache", h2Bucket: true},
		{name: "Shield", edge: "media_cache", shield: true},
		{name: "Shield, no BBR", edge: "media_cache", shield: true, noBBR: true},
		{name: "No edge"},
	}
	cachedSetups = []setup{
		{name: "HTTP/2", edge: "media_cache", always: true},
		{name: "HTTP/2, no BBR", edge: "media_cache", noBBR: true},
		{name: "HTTP/3", edge: "media_cache", h3: true},
	}
	apiSetups = []setup{{name: "No edge", always: true}, {name: "reverse_proxy", edge: "media_cache", always: true}}
)

// waitRow is one thing to look at, under one condition.
type waitRow struct {
	name   string
	view   view
	cached bool // the edge holds the objects, and any loss is on the viewer's leg
	lossy  bool
	trials []*trial
}

// trial is one set-up in one row, with the wait in seconds for each round.
type trial struct {
	setup
	row   *waitRow
	waits []float64
}

// waits measures how long a viewer waits, on links with real delays.
func waits(b bench) string {
	cold := b.chooseWaitRows("cold", coldSetups, []waitRow{
		{view: picture}, {view: timeline}, {view: film}, {view: besideFilm},
		{view: timeline, lossy: true}, {view: film, lossy: true},
	})
	cached := b.chooseWaitRows("cached", cachedSetups, []waitRow{
		{view: picture}, {view: timeline}, {view: film},
		{view: picture, lossy: true}, {view: timeline, lossy: true}, {view: film, lossy: true},
	})
	uploaded := b.chooseWaitRows("uploaded", uploadSetups, []waitRow{{view: picture}, {view: timeline}, {view: film}})
	api := b.chooseWaitRows("api", apiSetups, []waitRow{{view: apiCall}})
	var trials []*trial
	for _, row := range slices.Concat(uploaded, cold, cached, api) {
		trials = append(trials, row.trials...)
	}
	if len(trials) == 0 {
		return ""
	}
	// The slowest begin first, so that a round does not wait for them at its end.
	slices.Reverse(trials)
	media := newMedia(b)
	for round := range min(b.rounds, 5) {
		b.Logf("wait: round %d", round+1)
		b.waitRound(trials, media, round)
	}
	return "## A viewer's wait\n\n" + waitTables(uploaded) + waitTables(cold) + waitTables(cached) + waitTables(api)
}

func (b bench) chooseWaitRows(state string, setups []setup, all []waitRow) (rows []*waitRow) {
	for _, row := range all {
		row.name, row.cached = "wait/"+state+"/"+row.view.name, state == "cached"
		if row.lossy {
			row.name += "/loss"
		}
		if !b.rows.MatchString(row.name) {
			continue
		}
		for _, s := range setups {
			if s.always || b.servers.MatchString(s.name) {
				row.trials = append(row.trials, &trial{setup: s, row: &row})
			}
		}
		rows = append(rows, &row)
	}
	return rows
}

// waitRound gives every trial new hosts and servers, so that none gains from another's connections.
func (b bench) waitRound(trials []*trial, media *media, round int) {
	paths := make([]*longPath, len(trials))
	scopes := make([]*scope, len(trials))
	var all sync.WaitGroup
	for i, t := range trials {
		own := b
		scopes[i] = &scope{T: b.T}
		own.T = scopes[i]
		b.Cleanup(scopes[i].end)
		paths[i] = own.newLongPath(t, media, uint64(round*len(trials)+i))
		all.Go(func() { paths[i].prepare(t) })
	}
	all.Wait()
	time.Sleep(idleTime)
	for i, t := range trials {
		all.Go(func() {
			defer scopes[i].end()
			t.waits = append(t.waits, paths[i].measure(t).Seconds())
		})
		time.Sleep(trialGap)
	}
	all.Wait()
}

// prepare leaves the edge with one connection upstream, or with the objects of a cached row.
func (p *longPath) prepare(t *trial) {
	v := p.newViewer(context.Background(), p.entryHost)
	defer v.close()
	if t.row.cached || t.row.view.name == apiCall.name {
		v.show(t.row.view.paths)
	} else {
		v.get(iconPath)
	}
}

func (p *longPath) measure(t *trial) time.Duration {
	if t.herald != nil {
		p.upload(t)
	}
	patience, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	newViewer := p.newViewer
	if t.h3 {
		newViewer = p.newQUICViewer
	}
	v := newViewer(patience, p.viewerHost)
	defer v.close()
	before := p.bucketRequests.Load()
	wait := t.row.view.wait(v)
	if asked := p.bucketRequests.Load() - before; (asked == 0) != t.row.cached && t.herald == nil {
		p.Fatalf("%s made %d requests to the bucket in %s", t.name, asked, t.row.name)
	}
	if patience.Err() != nil {
		return maxWait
	}
	return wait
}

func (t *trial) gaveUp() bool { return median(t.waits) >= maxWait.Seconds() }

func (t *trial) seconds() string {
	if t.gaveUp() {
		return fmt.Sprint("over ", maxWait.Seconds())
	}
	return fmt.Sprintf("%.2f", median(t.waits))
}

func (t *trial) shareOf(other *trial) string {
	if t.gaveUp() || other.gaveUp() {
		return ""
	}
	return spread(ratios(t.waits, other.waits))
}

func waitTables(rows []*waitRow) string {
	if len(rows) == 0 {
		return ""
	}
	head := []string{"Row"}
	for _, t := range rows[0].trials {
		head = append(head, t.name)
	}
	var seconds, shares [][]string
	for _, row := range rows {
		waits, share := []string{row.name}, []string{row.name}
		for _, t := range row.trials {
			waits, share = append(waits, t.seconds()), append(share, t.shareOf(row.trials[0]))
		}
		seconds, shares = append(seconds, waits), append(shares, slices.Delete(share, 1, 2))
	}
	return "Seconds:\n\n" + table(head, seconds) +
		fmt.Sprintf("As a share of the wait with %s:\n\n", head[1]) + table(slices.Delete(head, 1, 2), shares)
}
