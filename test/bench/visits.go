package main

import (
	"errors"
	"math/rand/v2"
	"sync"
)

// The objects that visits choose from: ten times the cache's memory in all.
const (
	avatars  = 2000
	pictures = 1000
	videos   = 20

	clipSize      = 16 * mib
	visitsAtATime = 4
)

func visitObjectSize(id int) int {
	random := rand.New(rand.NewPCG(2, uint64(id)))
	switch {
	case id < avatars:
		return between(random, 5*kib, 30*kib)
	case id < avatars+pictures:
		return between(random, 50*kib, 600*kib)
	}
	return clipSize
}

func between(random *rand.Rand, least, most int) int { return least + random.IntN(most-least+1) }

// newVisit is what one viewer asks for at once: 11 avatars, 8 pictures and a range of a video.
func newVisit(number int) (parts []part) {
	random := rand.New(rand.NewPCG(3, uint64(number)))
	for range 11 {
		parts = append(parts, part{id: random.IntN(avatars)})
	}
	for range 8 {
		parts = append(parts, part{id: avatars + random.IntN(pictures)})
	}
	start := random.IntN(clipSize - 8*mib)
	return append(parts, part{avatars + pictures + random.IntN(videos), start, start + between(random, mib, 8*mib)})
}

// visits measures an edge's real work. Each counts as one request.
func visits(b bench) string {
	const name, perTurn = "visits", 40
	if !b.rows.MatchString(name) {
		return ""
	}
	s := b.newSite(clipSize, pace{})
	s.origin.sizeOf = visitObjectSize
	ours, _ := s.startCaddy("media_cache")
	servers := append([]webServer{ours}, s.startRivals()...)
	for _, server := range servers {
		all := sequence(0, avatars+pictures+videos)
		s.expectOriginRequests(server, len(all), func() { s.loadBrowsers(server, all) })
	}
	s.settleFiles(servers)

	var contenders []contender
	for _, server := range append(servers, s.overHTTP3(ours)...) {
		// Visits differ much in size, so every server gets the same ones in a round.
		next := 0
		load := func(int) (seen outcome) {
			s.expectOriginRequests(server, 0, func() {
				seen = inParallel(s, perTurn, visitsAtATime, func(job int) error { return s.visit(server, newVisit(next+job)) })
			})
			next += perTurn
			return seen
		}
		contenders = append(contenders, server.contender(load, map[string]float64{"nginx": 1.4}[server.name]))
	}
	return report("Visits", []row{s.measure(name, contenders, perTurn)})
}

func (s *site) visit(server webServer, parts []part) error {
	br := s.newBrowser(server)
	defer br.close()
	failures := make([]error, len(parts))
	var all sync.WaitGroup
	for i, p := range parts {
		all.Go(func() { failures[i] = br.fetch(p) })
	}
	all.Wait()
	return errors.Join(failures...)
}
