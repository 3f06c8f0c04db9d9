package storm

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	minCharge      = 64 * kib
	crawlersAtOnce = 8
)

// Crawler asks for missing files, each once, from many /24s of loopback.
type Crawler struct {
	Networks, URLsEach       int
	OriginLimit, ClientLimit int64
}

// Crawled is what came of a crawl.
type Crawled struct {
	Statuses       map[int]int
	OriginRequests int64
	PopularHits    int
	AddedMemory    int64
}

// Run fails unless the crawler stays within an edge's limits, and a viewer gets hits all along.
func (c Crawler) Run(t rig.T) Crawled {
	var asked atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/popular/") {
			_, _ = w.Write(block[:kib])
			return
		}
		if strings.HasPrefix(r.URL.Path, "/crawl/") {
			asked.Add(1)
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(origin.Close)
	edge := rig.StartEdge(t, fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s {\nmin_free 0\norigin_limit %d\nclient_limit %d\n}\n}",
		origin.URL, c.OriginLimit, c.ClientLimit))

	const popular = 10
	view := func(viewer int) rig.Response {
		client := ClientFrom(fmt.Sprintf("127.200.%d.1", viewer%256))
		return rig.Get(t, client, edge.URL(fmt.Sprint("/popular/", viewer%popular)))
	}
	for viewer := range popular {
		view(viewer)
	}
	crawled, began, idle := Crawled{Statuses: map[int]int{}}, time.Now(), edge.Memory()
	for first := 0; first < c.Networks; first += crawlersAtOnce {
		wait := c.crawlFrom(t, edge.Addr(), first, began, crawled.Statuses)
		if got := view(crawled.PopularHits); got.CacheStatus() != "HIT" || !bytes.Equal(got.Body, block[:kib]) {
			t.Fatalf("a popular file gave %d %s", got.Status, got.CacheStatus())
		}
		crawled.PopularHits++
		wait()
	}
	crawled.OriginRequests, crawled.AddedMemory = asked.Load(), edge.PeakMemory()-idle
	if most := (c.OriginLimit/minCharge + crawlersAtOnce) * periodsSince(began, 24*time.Hour); crawled.OriginRequests > most {
		t.Fatalf("the origin got %d requests, but the limit allows %d", crawled.OriginRequests, most)
	}
	return crawled
}

// periodsSince counts the hours or days that a span has touched.
func periodsSince(began time.Time, length time.Duration) int64 {
	return int64(time.Now().Truncate(length).Sub(began.Truncate(length))/length) + 1
}

// crawlFrom starts some networks. wait adds what they got to total.
func (c Crawler) crawlFrom(t rig.T, addr string, first int, began time.Time, total map[int]int) (wait func()) {
	var crawlers sync.WaitGroup
	statuses := make([]map[int]int, min(crawlersAtOnce, c.Networks-first))
	errs := make([]error, len(statuses))
	for i := range statuses {
		crawlers.Go(func() { statuses[i], errs[i] = c.crawl(addr, first+i) })
	}
	return func() {
		crawlers.Wait()
		for i, got := range statuses {
			rig.Check(t, errs[i])
			if admitted := c.URLsEach - got[http.StatusTooManyRequests]; int64(admitted) > c.ClientLimit/minCharge*periodsSince(began, time.Hour) {
				t.Fatalf("network %d had %d requests admitted", first+i, admitted)
			}
			for status, count := range got {
				total[status] += count
			}
		}
	}
}

// crawl sends all of a network's requests without waiting for their answers.
func (c Crawler) crawl(addr string, network int) (map[int]int, error) {
	conn, err := dialerFrom(fmt.Sprintf("127.%d.%d.1", 1+network/256, network%256)).Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(rig.Patience)) // if this or the write fails, so does a read
	var requests bytes.Buffer
	for i := range c.URLsEach {
		fmt.Fprintf(&requests, "GET /crawl/%d/%d HTTP/1.1\r\nHost: %s\r\n\r\n", network, i, host)
	}
	go func() { _, _ = requests.WriteTo(conn) }()
	statuses, answers := map[int]int{}, bufio.NewReader(conn)
	for range c.URLsEach {
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return nil, err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		statuses[response.StatusCode]++
	}
	return statuses, nil
}

func dialerFrom(ip string) *net.Dialer {
	return &net.Dialer{Timeout: rig.Patience, LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
}

// ClientFrom connects from an address of loopback.
func ClientFrom(ip string) *http.Client {
	return &http.Client{Timeout: rig.Patience, Transport: &http.Transport{DialContext: dialerFrom(ip).DialContext, DisableKeepAlives: true}}
}
