package main

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
)

// Who the users are. These are assumptions, not measurements.
const (
	maxUsers = 1_000_000

	usersPerBlock  = 16   // in one /20
	misplacedShare = 0.06 // of networks: the database puts them in any other town
	farShare       = 0.03 // of networks: their resolver is in any other town

	publicSites   = 100  // of each of two public resolvers
	publicApartKm = 600  // at least, between sites
	subnetShare   = 0.12 // of users: they ask the one that sends their subnet
	publicShare   = 0.08 // of users: they ask the one that does not
	tunnelShare   = 0.01 // of users: they reach a public resolver at any of its sites, not the nearest

	prefetchShare = 0.5 // of resolvers
)

type user struct {
	town     *town
	resolver *resolver
	block    uint32  // its /20, of which it has one /24 at a time
	lastMile float64 // in ms
	leaseAt  time.Duration
}

// lease is how long a user keeps its /24.
const lease = 14 * day

// subnet returns the first address of the user's /24.
func (u *user) subnet(id int, now time.Duration) uint32 {
	return u.block | uint32(mix(uint64(id)<<20|uint64((now+u.leaseAt)/lease))%16)<<8
}

// mix is the last step of SplitMix64, a hash.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func address(ip uint32) netip.Addr {
	var b [4]byte
	binary.BigEndian.PutUint32(b[:], ip)
	return netip.AddrFrom4(b)
}

// network is one provider in one region.
type network struct {
	resolver *resolver
	shownAt  *town // where the database puts it, if that is wrong
	block    uint32
	users    int
}

type networkID struct {
	centre   *town
	provider int
}

// people is the users of a world, and the database that places them.
type people struct {
	users    []user
	activity lottery
	database *geo.Database
}

// census makes people.
type census struct {
	*world
	random   *rand.Rand
	byPeople lottery
	centres  map[string][]*town // of each country's regions
	networks map[networkID]*network

	sites  []position
	public [][2]*resolver // by site: without subnets, and with

	places []geo.Place
	ranges ipmap.Builder
}

func newPeople(s scenario, w *world) *people {
	c := &census{world: w, random: rand.New(rand.NewPCG(s.seed, 2)), centres: map[string][]*town{}, networks: map[networkID]*network{}, places: []geo.Place{{}}}
	for i := range w.towns {
		c.survey(&w.towns[i])
	}
	p := &people{}
	for range s.users {
		p.users = append(p.users, c.newUser())
		p.activity = p.activity.with(logNormal(c.random, 1, 1))
	}
	p.database = &geo.Database{Tables: [2]geo.Table{
		geo.IPv4: {Ranges: c.ranges.Map(), Places: c.places},
		geo.IPv6: {Ranges: ipmap.Nested(nil), Places: []geo.Place{{}}},
	}}
	return p
}

// survey makes a town the centre of a region, and a site of the public resolvers, if no larger one is near.
func (c *census) survey(t *town) {
	c.byPeople = c.byPeople.with(t.population)
	if c.centreOf(t) == nil {
		c.centres[t.country] = append(c.centres[t.country], t)
	}
	if len(c.sites) < publicSites && !slices.ContainsFunc(c.sites, func(p position) bool { return p.kmTo(t.position) < publicApartKm }) {
		c.sites = append(c.sites, t.position)
		c.public = append(c.public, [2]*resolver{c.newResolver(t, false), c.newResolver(t, true)})
	}
}

func (c *census) centreOf(t *town) *town {
	var centre *town
	least := c.regionKm
	for _, other := range c.centres[t.country] {
		if km := other.kmTo(t.position); km <= least {
			centre, least = other, km
		}
	}
	return centre
}

func (c *census) anyTown() *town { return &c.towns[c.byPeople.draw(c.random)] }

// allocate returns a new /20, which the database puts in a town.
func (c *census) allocate(shownAt *town) uint32 {
	block := uint32(len(c.places)) << 12
	c.ranges.Add(ipmap.Covering(netip.PrefixFrom(address(block), 20), uint32(len(c.places))))
	c.places = append(c.places, geo.At(shownAt.lat, shownAt.lon, shownAt.country))
	return block
}

func (c *census) newResolver(shownAt *town, sendsSubnet bool) *resolver {
	return &resolver{
		addr: address(c.allocate(shownAt)), sendsSubnet: sendsSubnet,
		prefetches: c.random.Float64() < prefetchShare, firstServerShare: c.random.Float64(),
	}
}

func (c *census) networkOf(id networkID) *network {
	if n := c.networks[id]; n != nil {
		return n
	}
	n, resolverAt := &network{}, id.centre
	switch luck := c.random.Float64(); {
	case luck < misplacedShare:
		n.shownAt = c.anyTown()
		resolverAt = n.shownAt
	case luck < misplacedShare+farShare:
		resolverAt = c.anyTown()
	}
	n.resolver, c.networks[id] = c.newResolver(resolverAt, false), n
	return n
}

func (c *census) newUser() user {
	t := c.anyTown()
	n := c.networkOf(networkID{c.centreOf(t), c.providers.draw(c.random)})
	if n.users%usersPerBlock == 0 {
		if n.shownAt != nil {
			n.block = c.allocate(n.shownAt)
		} else {
			n.block = c.allocate(t)
		}
	}
	n.users++
	u := user{town: t, resolver: n.resolver, block: n.block, lastMile: logNormal(c.random, 12, 0.7), leaseAt: time.Duration(c.random.Int64N(int64(lease)))}
	if luck := c.random.Float64(); luck < subnetShare+publicShare {
		site := nearest(t.position, c.sites)
		if c.random.Float64() < tunnelShare/(subnetShare+publicShare) {
			site = c.random.IntN(len(c.sites))
		}
		if u.resolver = c.public[site][0]; luck < subnetShare {
			u.resolver = c.public[site][1]
		}
	}
	return u
}
