package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"

	"github.com/geoedge/geoedge/test/rig"
)

type protocol string

const (
	h2        protocol = "h2"
	h1        protocol = "h1"
	cleartext protocol = "clear"
)

// webServer is one way to reach one running server.
type webServer struct {
	name    string
	process *rig.Process
	ports   ports  // TLS is 0 if it speaks none
	files   string // the folder that it reads objects from, if any
	// constant says that it answers every request with object 0.
	constant bool
	admin    string // of a Caddy
	h3       bool   // it is reached over HTTP/3
}

func (s webServer) contender(load func(requests int) outcome, target float64) contender {
	return contender{name: s.name, server: s.process, load: load, target: target, files: s.files, admin: s.admin}
}

func (s webServer) url(p protocol, id int) string {
	if p == cleartext {
		return "http://" + rig.Addr("127.0.0.1", s.ports.Clear) + objectPath(id)
	}
	return "https://" + rig.Addr("127.0.0.1", s.ports.TLS) + objectPath(id)
}

// site is an origin, and what the servers in front of it have in common.
type site struct {
	bench
	origin   *origin
	ca       *rig.CA
	settings settings
}

func (b bench) newSite(size int, p pace) *site {
	s := &site{bench: b, origin: b.startOrigin(size, p), ca: rig.NewCA(b)}
	s.settings.Origin = s.origin.addr
	s.settings.Cert, s.settings.Key = s.ca.Issue("127.0.0.1")
	return s
}

func (s *site) newSettings() settings {
	own := s.settings
	own.Dir, own.Ports, own.Unbatched = s.TempDir(), s.newPorts(), s.newPorts()
	return own
}

func (s *site) newCaddy(handler string) (e *rig.Edge, sites string, own settings) {
	own = s.newSettings()
	e = rig.NewEdge(s, "127.0.0.1", own.Ports.Clear)
	e.Global, e.Env = s.render("global", own), []string{rig.PackagedGOGC(s)}
	switch handler {
	case "floor":
		e.Binary = s.floorBinary("caddy")
	case "other":
		e.Binary, e.Env, handler = filepath.Join(s.other, "caddy"), nil, "media_cache"
	}
	return e, s.render(handler, own), own
}

// startCaddy starts one process, with media_cache_batch on some ports and not on others.
func (s *site) startCaddy(handler string) (batched, unbatched webServer) {
	e, sites, own := s.newCaddy(handler)
	s.pinned(s.cpus.server, func() { e.Start(sites) })
	batched = webServer{name: handler, process: e.Process, ports: own.Ports, files: e.Dir, admin: e.Admin, constant: handler == "floor"}
	unbatched = batched
	unbatched.name, unbatched.ports = handler+", unbatched", own.Unbatched
	return batched, unbatched
}

// startRivals starts the other caches that speak every protocol.
func (s *site) startRivals() (servers []webServer) {
	if s.servers.MatchString("nginx") {
		servers = append(servers, s.startNginx())
	}
	if s.other != "" {
		other, _ := s.startCaddy("other")
		servers = append(servers, other)
	}
	return servers
}

// overHTTP3 is the same process by that protocol, if it is among the chosen servers.
func (s *site) overHTTP3(caddy webServer) []webServer {
	if caddy.name, caddy.h3 = "HTTP/3", true; !s.servers.MatchString(caddy.name) {
		return nil
	}
	return []webServer{caddy}
}

func (s *site) startNginx() webServer {
	own := s.newSettings()
	config := s.writeConfig("nginx.conf", own, "nginx.conf")
	process := s.startPinned(s.cpus.server, exec.Command(s.debianProgram("nginx", "nginx-light"), "-c", config))
	process.WaitListening(rig.Addr("127.0.0.1", own.Ports.Clear))
	return webServer{name: "nginx", process: process, ports: own.Ports, files: own.Dir}
}

// startVarnish gives it memory for every object, since it has no second tier.
func (s *site) startVarnish() webServer {
	own := s.newSettings()
	addr := rig.Addr("127.0.0.1", own.Ports.Clear)
	process := s.startPinned(s.cpus.server, exec.Command(s.debianProgram("varnishd", "varnish"),
		"-F", "-j", "none", "-T", "none", "-n", own.Dir+"/work", "-a", addr, "-s", "malloc,1g",
		"-f", s.writeConfig("varnish.vcl", own, "default.vcl")))
	process.WaitLog("Child starts")
	return webServer{name: "Varnish", process: process, ports: ports{Clear: own.Ports.Clear}}
}

// verify fetches objects and compares every byte, which the load generator cannot.
func (s *site) verify(server webServer, p protocol, ids []int, cacheStatus string) {
	client := rig.Client(s, "127.0.0.1", s.ca.Roots)
	defer client.CloseIdleConnections()
	version := "HTTP/2.0"
	if transport, ok := client.Transport.(*http.Transport); ok && p != h2 {
		transport.ForceAttemptHTTP2, version = false, "HTTP/1.1"
	}
	for _, id := range ids {
		url := server.url(p, id)
		if server.constant {
			id = 0
		}
		response := rig.Get(s, client, url)
		const form = "%s %d, %s, right body: %t"
		got := fmt.Sprintf(form, response.Proto, response.Status, response.CacheStatus(), bytes.Equal(response.Body, s.origin.object(id)))
		if want := fmt.Sprintf(form, version, http.StatusOK, cacheStatus, true); got != want {
			s.Fatalf("%s answered %s with %s; want %s", server.name, url, got, want)
		}
	}
}

// expectOriginRequests ends the run unless exactly that many requests reach the origin during load.
func (s *site) expectOriginRequests(server webServer, want int, load func()) {
	before := s.origin.requests.Load()
	load()
	if got := s.origin.requests.Load() - before; got != int64(want) {
		s.Fatalf("%s made %d requests to the origin; want %d", server.name, got, want)
	}
}
