package main

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// How long each fault lasts. An edge stays dead well past the window, so that a late failover shows.
const (
	edgeDowntime       = failoverWindow + 3*time.Second
	nameServerDowntime = 2 * ttl
	originDowntime     = 3 * time.Second
)

func inflictEveryFault(c *cdn, random *rand.Rand) {
	faults := []func(){
		func() { killEdge(c, 1+random.IntN(len(c.edges)-1)) },
		func() { killQueueHolder(c, random) },
		func() { killNameServer(c) },
		func() { failOrigin(c) },
		func() { swapDatabase(c) },
		func() { reloadEverything(c) },
	}
	for _, i := range random.Perm(len(faults)) {
		faults[i]()
	}
}

func killEdge(c *cdn, i int) {
	edge := c.edges[i]
	c.outages.allow(edge.IP, failoverWindow)
	edge.Kill()
	time.Sleep(edgeDowntime)
	edge.Start(c.site)
	awaitNearestEdges(c)
}

// killQueueHolder has an edge return to find that the only one which owed it a purge is dead.
func killQueueHolder(c *cdn, random *rand.Rand) {
	order := random.Perm(2)
	absent, holder, o := c.edges[1+order[0]], c.edges[1+order[1]], c.library.regretted
	view := func(at *rig.Edge) {
		got := rig.Get(c.t, c.browsers[at.IP], c.url(o.key))
		checkBytes(c, o, o.newest.Load(), part{0, o.size}, got.Body, true)
	}
	kill := func(edge *rig.Edge) {
		c.outages.allow(edge.IP, failoverWindow)
		edge.Kill()
	}
	purge := func(at *rig.Edge) int {
		got, err := rig.Fetch(c.browsers[at.IP], "PURGE", c.url(o.key), "Authorization", purgeSecret)
		rig.Check(c.t, err)
		return got.Status
	}
	rig.Eventually(c.t, "the copy will be new", func() bool { return purge(holder) == http.StatusOK })
	view(absent)
	copied := time.Now()
	kill(absent)
	c.library.replace(o)
	if status := purge(holder); status != http.StatusAccepted {
		c.t.Fatalf("a purge while %s was dead answered %d", absent.IP, status)
	}
	kill(holder)
	absent.Start(c.site)
	view(absent)
	if time.Since(copied) < maxTTL { // or else the copy had expired anyway
		c.tally.orphanedPurges.Add(1)
	}
	holder.Start(c.site)
	awaitNearestEdges(c)
}

func killNameServer(c *cdn) {
	server := c.nameServers[1]
	server.Kill()
	time.Sleep(nameServerDowntime)
	server.Start(c.corefile)
}

func failOrigin(c *cdn) {
	c.outages.allow(theOrigin, originDowntime+time.Second)
	c.bucket.Fail(http.StatusServiceUnavailable)
	time.Sleep(originDowntime)
	c.bucket.Fail(0)
}

func swapDatabase(c *cdn) {
	c.shift++
	c.writeDatabase()
	awaitNearestEdges(c)
}

func reloadEverything(c *cdn) {
	for range 3 {
		for _, server := range c.nameServers {
			if !server.Reload(c.corefile) {
				c.t.Fatalf("a name server refused to reload its Corefile")
			}
		}
		for _, edge := range c.edges {
			edge.Reload(c.site)
		}
	}
}

func awaitNearestEdges(c *cdn) {
	for _, server := range c.nameServers {
		for i, subnet := range subnets {
			rig.Eventually(c.t, subnet+" is sent to its nearest edge", func() bool {
				return slices.Equal(rig.Addresses(server.Ask(mediaName, dns.TypeA, subnet)), []string{edgeIP(c.nearestEdge(i))})
			})
		}
	}
}
