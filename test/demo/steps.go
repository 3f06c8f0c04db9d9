package main

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

// client is a university's network. Its address only travels inside queries and is never dialled.
type client struct{ city, subnet, nearest string }

var sydney = client{"Sydney", "129.78.0.0/24", "sin"}

var clients = []client{
	{"Munich", "129.187.0.0/24", "fra"},
	{"Munich (IPv6)", "2001:4ca0::/48", "fra"},
	{"Chicago", "128.135.0.0/24", "ash"},
	{"São Paulo", "143.107.0.0/24", "ash"},
	{"Cape Town", "137.158.0.0/24", "fra"},
	{"Tokyo", "133.11.0.0/24", "sin"},
	sydney,
}

func runSteps(c *cdn) {
	showLookups(c)
	showCaching(c)
	showFailover(c)
	showPurge(c)
	showDrain(c)
	showFleet(c)
	showMistake(c)
}

func showLookups(c *cdn) {
	heading("Each client is sent to its nearest edges")
	for _, from := range clients {
		if first := lookUp(c, from); c.builtin && first.id != from.nearest {
			c.t.Fatalf("%s was sent to %s, not to %s", from.city, first.id, from.nearest)
		}
	}
}

func showCaching(c *cdn) {
	heading("The edge that DNS names fetches an object once")
	near, picture := lookUp(c, sydney), c.objects[0]
	fetch(c, near, picture, "MISS")
	fetch(c, near, picture, "HIT")
	if requests := c.bucket.Requests(picture.key); requests != 1 {
		c.t.Fatalf("the bucket got %d requests for %s, not 1", requests, picture.key)
	}
	say("The bucket saw one request.")
}

func showFailover(c *cdn) {
	heading("An edge stops, and DNS moves on")
	near := lookUp(c, sydney)
	near.Stop()
	say("Stopped %s. It left the answers after %v.", near.id, awaitAnswer(c, near, false))
	fetch(c, lookUp(c, sydney), c.objects[1], "MISS")

	near.Start(c.caddyfile)
	say("Started %s again. It was back after %v, with its cache:", near.id, awaitAnswer(c, near, true))
	fetch(c, lookUp(c, sydney), c.objects[0], "HIT")
}

func showPurge(c *cdn) {
	heading("A file is deleted, and one purge removes it from every edge")
	doomed := c.objects[3]
	for _, e := range c.edges {
		fetch(c, e, doomed, "MISS")
	}
	c.bucket.Delete(doomed.key)
	say("Deleted it from the bucket. The edges still have their copies:")
	fetch(c, c.edges[2], doomed, "HIT")

	first := c.edges[0]
	purge, err := rig.Fetch(rig.Client(c.t, first.IP, c.ca.Roots), "PURGE", c.url(doomed.key), "Authorization", c.secret)
	rig.Check(c.t, err)
	say("PURGE /%-20s at %s → %d %s", doomed.key, first.id, purge.Status, bytes.ReplaceAll(bytes.TrimSpace(purge.Body), []byte("\n"), []byte(", ")))
	for _, e := range c.edges {
		if purge.Status != http.StatusOK || get(c, e, doomed).Status != http.StatusNotFound {
			c.t.Fatalf("wanted 200 for the purge, and then 404 from every edge")
		}
	}
}

func showDrain(c *cdn) {
	heading("An edge is drained for maintenance")
	near := lookUp(c, sydney)
	rig.MustRun(c.t, near.Command("media-cache", "drain"))
	say("Ran `caddy media-cache drain` on %s. It left the answers after %v.", near.id, awaitAnswer(c, near, false))
	lookUp(c, sydney)
	say("It still serves those who have its address:")
	fetch(c, near, c.objects[0], "HIT")

	rig.MustRun(c.t, near.Command("media-cache", "undrain"))
	say("Ran `caddy media-cache undrain`. It was back after %v.", awaitAnswer(c, near, true))
	lookUp(c, sydney)
}

// lookUp shows a client's answer, and returns its first edge.
func lookUp(c *cdn, from client) edge {
	named, reply := c.resolve(from.subnet)
	var shown []string
	for _, e := range named {
		shown = append(shown, e.id+" "+e.IP)
	}
	say("%-14s %-15s → %-31s TTL %-5d scope /%d",
		from.city, from.subnet, strings.Join(shown, ", "), reply.Answer[0].Header().Ttl, rig.Subnet(reply).SourceScope)
	return named[0]
}

// fetch shows a GET at an edge, which must bring the object's bytes with the given cache status.
func fetch(c *cdn, from edge, o object, want string) {
	response := get(c, from, o)
	if response.Status != http.StatusOK || response.CacheStatus() != want || !bytes.Equal(response.Body, o.body) {
		c.t.Fatalf("wanted 200, %s and the bucket's %d bytes", want, len(o.body))
	}
}

func get(c *cdn, from edge, o object) rig.Response {
	browser := rig.Client(c.t, from.IP, c.ca.Roots)
	defer browser.CloseIdleConnections()
	response := rig.Get(c.t, browser, c.url(o.key))
	say("GET /%-22s at %s → %d %-4s %d bytes", o.key, response.Header.Get("X-Served-By"),
		response.Status, response.CacheStatus(), len(response.Body))
	return response
}

// awaitAnswer waits until Sydney's answer has or lacks an edge, and returns how long that took.
func awaitAnswer(c *cdn, e edge, present bool) time.Duration {
	start := time.Now()
	rig.Eventually(c.t, "DNS follows the health of "+e.id, func() bool {
		named, _ := c.resolve(sydney.subnet)
		return slices.Contains(named, e) == present
	})
	return time.Since(start).Round(100 * time.Millisecond)
}

func heading(text string) { fmt.Printf("\n%s\n\n", text) }

func say(format string, args ...any) { fmt.Printf("  "+format+"\n", args...) }
