package edges

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestNoNewConnectionFailsDuringReloads(t *testing.T) {
	t.Parallel()
	bucket, ca, edge := rig.StartBucket(t), rig.NewCA(t), rig.NewEdge(t, "127.0.0.1", rig.Port(t))
	bucket.Put("a.txt", "text/plain", []byte("a"))
	certificate, key := ca.Issue("127.0.0.1")
	site := fmt.Sprintf("https://127.0.0.1:{$PORT} {\nbind systemd/{$IP}\ntls %s %s\nmedia_cache %s\n}", certificate, key, bucket.URL)
	edge.Start(site)

	var done atomic.Bool
	var viewers sync.WaitGroup
	defer viewers.Wait()
	defer done.Store(true)
	for range 4 {
		client := rig.Client(t, edge.IP, ca.Roots)
		transport := client.Transport.(*http.Transport)
		transport.DisableKeepAlives, transport.ForceAttemptHTTP2 = true, false
		viewers.Go(func() {
			for !done.Load() {
				if got, err := rig.Fetch(client, http.MethodGet, "https://"+edge.Addr()+"/a.txt"); err != nil || string(got.Body) != "a" {
					t.Errorf("a viewer got %q, %v", got.Body, err)
					return
				}
			}
		})
	}
	for range 5 {
		edge.Reload(site)
	}
}
