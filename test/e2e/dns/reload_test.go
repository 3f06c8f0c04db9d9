package dns_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// occupied returns a server block whose port is taken, which fails a reload at its last step.
func occupied(t *testing.T) string {
	t.Helper()
	port := rig.Port(t)
	listener, err := net.Listen("tcp", rig.Addr("127.0.0.1", port))
	rig.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	return fmt.Sprintf("example.com:%d {\nbind {$IP}\nwhoami\n}\n", port)
}

// ownGoroutines counts the goroutines that run geoedge's background work.
func ownGoroutines(t *testing.T, pprof string) int {
	t.Helper()
	stacks := rig.Get(t, http.DefaultClient, "http://"+pprof+"/debug/pprof/goroutine?debug=2", "Connection", "close").Body
	return strings.Count(string(stacks), "created by github.com/geoedge/geoedge/")
}

func TestReloadsUnderLoadLoseAndLeakNothing(t *testing.T) {
	_, probes := fakeEdges(t)
	pprof, metrics := rig.Addr("127.0.0.1", rig.Port(t)), rig.Addr("127.0.0.1", rig.Port(t))
	options := threeEdges + probes
	good := standalone(options, "pprof "+pprof, "prometheus "+metrics)
	server := newServer(t)
	server.Start(good)
	goroutines, descriptors := ownGoroutines(t, pprof), server.Descriptors()
	allGoroutines := rig.Scrape(t, metrics).Sum("go_goroutines")

	var stop atomic.Bool
	var answered atomic.Int64
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			for !stop.Load() {
				reply, err := rig.Exchange(server.Addr(), rig.Question(media, dns.TypeA, tokyo))
				if err != nil || summary(reply) != sin+" 30" {
					t.Errorf("a query got %v: %v", err, reply)
					return
				}
				answered.Add(1)
			}
		})
	}
	for i := range 100 {
		corefile, valid := standalone(options+fmt.Sprint("health_passes ", i+1)), true
		switch i % 10 {
		case 3:
			corefile, valid = standalone(options+"nearest none"), false
		case 5:
			corefile, valid = standalone(options+"route asn 1 to fra"), false
		case 7: // one server block starts, and the next fails
			corefile, valid = corefile+strings.ReplaceAll(standalone(options+"database gone.mmdb"), media, "example.com"), false
		}
		equal(t, fmt.Sprint("reload ", i, " succeeded"), server.Reload(corefile), valid)
	}
	stop.Store(true)
	clients.Wait()

	equal(t, "last reload succeeded", server.Reload(good), true)
	equal(t, "answers counted", rig.Scrape(t, metrics).Sum("coredns_geoedge_answers_total"), float64(answered.Load()))
	equal(t, "database loads", strings.Count(server.Log(), "Loaded database"), 1)
	rig.Eventually(t, "no more goroutines or descriptors are in use than at the start", func() bool {
		return ownGoroutines(t, pprof) <= goroutines && server.Descriptors() <= descriptors &&
			rig.Scrape(t, metrics).Sum("go_goroutines") <= allGoroutines
	})
}

func TestFailedReloadThatAddsThePluginLeavesNothingRunning(t *testing.T) {
	_, probes := fakeEdges(t)
	pprof := rig.Addr("127.0.0.1", rig.Port(t))
	plain := media + " {\nbind {$IP}\nwhoami\n}\n"
	server := newServer(t)
	server.Start(plain)
	equal(t, "reloaded", server.Reload(standalone(threeEdges+probes)+occupied(t)), false)
	contains(t, server.Log(), "Edge fra at")
	equal(t, "reloaded", server.Reload(strings.Replace(plain, "whoami", "whoami\npprof "+pprof, 1)), true)
	rig.Eventually(t, "geoedge's goroutines have ended", func() bool { return ownGoroutines(t, pprof) == 0 })
}

func TestReloadPlugin(t *testing.T) {
	t.Parallel() // it mostly waits
	server := serve(t, threeEdges, "reload 2s 1s")
	write(t, server, "Corefile", standalone(threeEdges+"drain sin", "reload 2s 1s"))
	await(t, server, tokyo, fra+" "+ash+" 30")
}

func TestDatabaseIsReplacedWhileServing(t *testing.T) {
	t.Parallel() // it mostly waits
	metrics := rig.Addr("127.0.0.1", rig.Port(t))
	server := serve(t, threeEdges, "prometheus "+metrics)
	path := filepath.Join(server.Dir, "world.mmdb")
	tokyoAt := func(lat, lon float64) string {
		return rig.CityDatabase(t, rig.Location{Network: tokyo, Country: "JP", Lat: lat, Lon: lon})
	}

	write(t, server, "world.mmdb", tokyoAt(39, -77)) // renamed in
	await(t, server, tokyo, ash+" 30")

	rig.Check(t, os.Truncate(path, 100))
	server.WaitLog("Keeping the old database: world.mmdb: is half-written")
	equal(t, "reloaded", server.Reload(standalone(threeEdges, "prometheus "+metrics)), true)
	expect(t, server, tokyo, ash+" 30")
	equal(t, "errors logged", strings.Count(server.Log(), "[ERROR] plugin/geoedge"), 1)
	equal(t, "errors counted", rig.Scrape(t, metrics).Sum("coredns_geoedge_database_load_errors_total"), 1)

	rig.Check(t, os.WriteFile(path, []byte(tokyoAt(50, 8)), 0o644)) // overwritten in place
	await(t, server, tokyo, fra+" 30")
}
