package edges

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

func TestViewersWhoWaitedThroughARestartMeetTheCertificates(t *testing.T) {
	t.Parallel()
	edge := rig.NewEdge(t, "127.0.0.1", rig.Port(t))
	edge.AutoHTTPS = "disable_redirects"
	var names, addresses []string
	for i := range 40 {
		names = append(names, fmt.Sprintf("site%d.example.org", i))
		addresses = append(addresses, names[i]+":{$PORT}")
	}
	edge.Start(strings.Join(addresses, ", ") + " {\nbind systemd/{$IP}\ntls internal\nmedia_cache " + rig.StartBucket(t).URL + "\n}")
	rig.Eventually(t, "every name has a certificate", func() bool {
		return strings.Count(edge.Log(), "certificate obtained successfully") == len(names)
	})
	edge.Stop()

	// The test holds the socket, as systemd does.
	listener, err := net.Listen("tcp", edge.Addr())
	rig.Check(t, err)
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	rig.Check(t, err)
	defer socket.Close()
	var viewers sync.WaitGroup
	defer viewers.Wait()
	for _, name := range names {
		conn, err := net.Dial("tcp", edge.Addr())
		rig.Check(t, err)
		viewers.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(rig.Patience))
			// The CA is the edge's own. Only the lack of a certificate matters.
			if err := tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake(); err != nil {
				t.Errorf("the viewer of %s got: %v", name, err)
			}
		})
	}
	run := edge.Command("run", "--config", "Caddyfile")
	restart := exec.Command("sh", append([]string{"-c", `LISTEN_PID=$$ exec "$@"`, "sh"}, run.Args...)...)
	restart.Dir, restart.ExtraFiles = run.Dir, []*os.File{socket}
	restart.Env = append(run.Env, "LISTEN_FDS=1", "LISTEN_FDNAMES=geoedge-"+strings.ReplaceAll(edge.Addr(), ":", "_"))
	rig.Start(t, restart)
}
