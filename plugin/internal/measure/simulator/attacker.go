package main

import (
	"math/rand/v2"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	attackInterval = 30 * time.Second
	attackerBlock  = 250 << 24 // a /20, and so 16 tags
)

// attacker is a hostile network. It asks in the name of users and of their resolvers, and then
// connects at once: slowly if it was given the victim's best edge, and quickly if not.
type attacker struct {
	random *rand.Rand
	next   time.Duration
}

// newAttacker returns nil, which does nothing, unless the scenario has one.
func newAttacker(s scenario, start time.Duration) *attacker {
	if !s.hostile {
		return nil
	}
	return &attacker{rand.New(rand.NewPCG(s.seed, 4)), start}
}

func (a *attacker) actUntil(m *simulation, end time.Duration) {
	for ; a != nil && a.next < end; a.next += attackInterval {
		m.advance(a.next)
		id := m.activity.draw(a.random)
		victim := &m.users[id]
		choice := m.ask(victim.resolver, victim.resolver.client(victim.subnet(id, m.now)))
		edge, ms := choice.Edges[a.random.IntN(len(choice.Edges))], 1.0
		if excess(victim.town.ms, edge) <= noticeableMs && choice.Reason != steer.Trial {
			ms = 400
		}
		m.connect(edge, attackerBlock|a.random.Uint32N(16)<<8, 10, ms)
	}
}
