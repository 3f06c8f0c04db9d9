package main

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	hotObjects = 4
	// largeSet is ten times media_cache's default memory.
	largeSet = 10 * 64 * mib
)

// workload is a set of objects of one size.
type workload struct {
	hot  bool
	size int
}

func (w workload) objects() int {
	if w.hot {
		return hotObjects
	}
	return largeSet / w.size
}

func (w workload) rowName(p protocol) string {
	set := "large"
	if w.hot {
		set = "hot"
	}
	return fmt.Sprintf("%s/%s/%s", p, set, sizeName(w.size))
}

func sizeName(size int) string {
	if size >= mib {
		return fmt.Sprint(size/mib, "MiB")
	}
	return fmt.Sprint(size/kib, "KiB")
}

func (w workload) target(p protocol, peer string) float64 {
	small := w.size == 16*kib
	switch {
	case peer == "floor":
		return 0.9
	case peer != "nginx" || p == cleartext || p == h1 && !w.hot:
		return 0
	case p == h2 && w.hot && small:
		return 0.65
	case p == h2 && w.hot && !small:
		return 1.2
	case p == h2 && !w.hot && small:
		return 0.8
	}
	return 1
}

func hits(b bench) string {
	protocols := []protocol{h2, h1, cleartext}
	byProtocol := map[protocol][]row{}
	for _, hot := range []bool{true, false} {
		for _, size := range []int{16 * kib, 256 * kib, 8 * mib} {
			w := workload{hot, size}
			chosen := slices.DeleteFunc(slices.Clone(protocols), func(p protocol) bool { return !b.rows.MatchString(w.rowName(p)) })
			if len(chosen) == 0 {
				continue
			}
			b.scoped(func(b bench) {
				s := b.newSite(size, pace{})
				servers := s.startWarm(w, slices.Contains(chosen, cleartext))
				for _, p := range chosen {
					byProtocol[p] = append(byProtocol[p], s.measureHits(w, p, servers))
				}
			})
		}
	}
	return report("Cache hits", slices.Concat(byProtocol[h2], byProtocol[h1], byProtocol[cleartext]))
}

// startWarm starts the servers afresh, each holding all of the workload's objects.
func (s *site) startWarm(w workload, withCleartext bool) []webServer {
	ours, unbatched := s.startCaddy("media_cache")
	servers := append([]webServer{ours}, s.startRivals()...)
	if s.servers.MatchString("Varnish") && withCleartext {
		servers = append(servers, s.startVarnish())
	}
	for _, cache := range servers {
		s.fill(cache, w)
	}
	others := append(s.overHTTP3(ours), unbatched)
	withFloor, withFiles := w.hot && s.servers.MatchString("floor"), s.servers.MatchString("file_server")
	if withFloor || withFiles {
		s.settings.Objects = s.origin.export(s, w.objects())
	}
	if withFloor {
		batched, unbatched := s.startCaddy("floor")
		others = append(others, batched, unbatched)
	}
	if withFiles {
		_, stock := s.startCaddy("file_server")
		stock.name, stock.files = "file_server", s.settings.Objects
		others = append(others, stock)
	}
	return append(servers, slices.DeleteFunc(others, func(other webServer) bool { return !s.servers.MatchString(other.name) })...)
}

func (s *site) fill(cache webServer, w workload) {
	ids := sequence(0, w.objects())
	s.expectOriginRequests(cache, len(ids), func() {
		if w.hot {
			s.verify(cache, cleartext, ids, "MISS")
		} else {
			s.loadEach(cache, cleartext, ids)
		}
	})
}

func (s *site) measureHits(w workload, p protocol, servers []webServer) row {
	s.settleFiles(servers)
	var contenders []contender
	for _, server := range servers {
		if p != cleartext && server.ports.TLS == 0 || p != h2 && server.h3 {
			continue
		}
		random := rand.New(rand.NewPCG(1, uint64(len(contenders))))
		defer s.verify(server, p, randomIDs(random, 8, w.objects()), "HIT")
		load := func(requests int) (seen outcome) {
			s.expectOriginRequests(server, 0, func() {
				switch {
				case server.h3:
					seen = s.loadBrowsers(server, randomIDs(random, p.roundUp(requests), w.objects()))
				case w.hot:
					seen = s.loadSame(server, p, sequence(0, hotObjects), p.roundUp(requests))
				default:
					seen = s.loadEach(server, p, randomIDs(random, p.roundUp(requests), w.objects()))
				}
			})
			return seen
		}
		contenders = append(contenders, server.contender(load, w.target(p, server.name)))
	}
	return s.measure(w.rowName(p), contenders, 64*mib/w.size)
}

// settleFiles leaves the servers' files written out and in the page cache, so that no round
// measures the disk, and no server is at a loss for having been filled first.
func (s *site) settleFiles(servers []webServer) {
	done := map[string]bool{}
	for _, server := range servers {
		if !done[server.files] {
			done[server.files] = true
			readIntoPageCache(s, server.files)
		}
	}
	syscall.Sync()
}

func readIntoPageCache(t rig.T, folder string) {
	if folder != "" {
		rig.Check(t, filepath.WalkDir(folder, readThrough))
	}
}

func readThrough(path string, entry fs.DirEntry, err error) error {
	if err != nil || !entry.Type().IsRegular() {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}

func sequence(first, count int) []int {
	ids := make([]int, count)
	for i := range ids {
		ids[i] = first + i
	}
	return ids
}

func randomIDs(random *rand.Rand, count, objects int) []int {
	ids := make([]int, count)
	for i := range ids {
		ids[i] = random.IntN(objects)
	}
	return ids
}
