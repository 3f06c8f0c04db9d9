package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	picturesInVisit = 8
	// visitInterval is long enough for the name server to tell whose connection follows which answer.
	visitInterval = 600 * time.Millisecond
	audienceStays = 30 * time.Minute
)

// audience is viewers around the world, who go where DNS sends them.
type audience struct {
	*cdn
	random *rand.Rand
	pace   <-chan time.Time
	visits int
}

func newAudience(c *cdn) *audience {
	return &audience{cdn: c, random: rand.New(rand.NewPCG(1, 2)), pace: time.Tick(visitInterval)}
}

// visit has the next client fetch some of the first three pictures. It likes the first best.
func (a *audience) visit() error {
	<-a.pace
	from, home := a.visits%len(clients), a.visits/len(clients)%2
	a.visits++
	reply, err := dns.Exchange(rig.Question(mediaName, dns.TypeA, clients[from].subnet), a.nameServer.Addr())
	if err != nil || len(reply.Answer) == 0 {
		return errors.Join(errors.New("DNS gave no edge"), err)
	}
	// Edges tell viewers apart by their /24, and it takes two to measure a network.
	browser := a.browser(net.IPv4(127, byte(1+from), byte(home), 1), rig.Addresses(reply)[0])
	defer browser.CloseIdleConnections()
	for range picturesInVisit {
		picture := a.objects[min(a.random.IntN(3), a.random.IntN(3))]
		if _, err := rig.Fetch(browser, http.MethodGet, a.url(picture.key)); err != nil {
			return err
		}
	}
	return nil
}

func (a *audience) browser(from net.IP, edge string) *http.Client {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}
	return &http.Client{Timeout: rig.Patience, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, rig.Addr(edge, a.port))
		},
		TLSClientConfig: &tls.Config{RootCAs: a.ca.Roots}, ForceAttemptHTTP2: true,
	}}
}

// stay keeps the page's figures moving.
func (a *audience) stay() {
	for range audienceStays / visitInterval {
		_ = a.visit() // Whoever tries the demo may have stopped a server.
	}
}

// figures is as much of the status page's JSON as the tour shows.
type figures struct {
	Edges []struct {
		ID     string `json:"id"`
		Report struct {
			Month counts `json:"month"`
		} `json:"report"`
	} `json:"edges"`
	Findings []struct {
		Severity string `json:"severity"`
		Problem  string `json:"problem"`
	} `json:"findings"`
	Usage struct {
		Months []counts `json:"months"`
		Hot    []struct {
			Path string `json:"path"`
		} `json:"hot"`
	} `json:"usage"`
}

type counts struct {
	Requests    int `json:"requests"`
	Hits        int `json:"hits"`
	ViewerBytes int `json:"viewer_bytes"`
	OriginBytes int `json:"origin_bytes"`
}

func (c *cdn) figures() figures {
	var status struct {
		Blocks []figures `json:"blocks"`
	}
	rig.Check(c.t, json.Unmarshal(rig.Get(c.t, http.DefaultClient, c.statusPage+"api/v1/status").Body, &status))
	return status.Blocks[0]
}

func (f figures) requests() (sum int) {
	for _, month := range f.Usage.Months {
		sum += month.Requests
	}
	return sum
}

func (f figures) faults() (problems []string) {
	for _, finding := range f.Findings {
		if finding.Severity == "fault" {
			problems = append(problems, finding.Problem)
		}
	}
	return problems
}

func showFleet(c *cdn) {
	heading("Viewers come, and the name server adds up the edges' reports")
	now, viewers := c.figures(), newAudience(c)
	wanted := now.requests() + len(clients)*picturesInVisit
	for range clients {
		rig.Check(c.t, viewers.visit())
	}
	rig.Eventually(c.t, "the status page counts the visits", func() bool {
		now = c.figures()
		return now.requests() >= wanted && len(now.Usage.Hot) > 0
	})
	for _, e := range now.Edges {
		month := e.Report.Month
		say("%s sent %5d kB for %3d requests, %3d%% of them hits; the bucket sent it %4d kB",
			e.ID, month.ViewerBytes/1000, month.Requests, 100*month.Hits/max(1, month.Requests), month.OriginBytes/1000)
	}
	say("The hottest file is %s.", now.Usage.Hot[0].Path)
	if runtime.GOOS == "linux" { // Other kernels tell no round trips.
		showRoundTrips(c, viewers)
	}
}

func showRoundTrips(c *cdn, viewers *audience) {
	var measured struct {
		Countries []struct {
			Name   string `json:"country_name"`
			Served struct {
				ID    string  `json:"id"`
				RTTMs float64 `json:"rtt_ms"`
			} `json:"served"`
		} `json:"countries"`
	}
	rig.Eventually(c.t, "the name server has measured a round trip", func() bool {
		rig.Check(c.t, viewers.visit())
		rig.Check(c.t, json.Unmarshal(rig.Get(c.t, http.DefaultClient, c.statusPage+"api/v1/measurements").Body, &measured))
		return len(measured.Countries) > 0
	})
	first := measured.Countries[0]
	say("Their round trips are measured too, here over loopback: %s to %s takes %v ms.",
		cmp.Or(first.Name, "an unknown country"), first.Served.ID, first.Served.RTTMs)
}

func showMistake(c *cdn) {
	heading("An edge is left out of another's peers, and the status page says so")
	first, last := c.edges[0], c.edges[len(c.edges)-1]
	first.Reload(strings.Replace(c.caddyfile, " https://"+last.IP+":{$PORT}", "", 1))
	mistake := last.id + " is not among " + first.id + "'s peers: its copies are not purged"
	rig.Eventually(c.t, "the status page says: "+mistake, func() bool { return slices.Contains(c.figures().faults(), mistake) })
	say("%s", mistake)
	first.Reload(c.caddyfile)
	rig.Eventually(c.t, "the status page lists no fault", func() bool { return len(c.figures().faults()) == 0 })
	say("Put it back. The page lists no fault.")
}
