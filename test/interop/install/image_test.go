package install

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
)

// TestImages builds both Dockerfiles, and runs them on the usual ports of a host that has only loopback.
func TestImages(t *testing.T) {
	const name = "media.example.org"
	host, ca := netns.NewHost(t), rig.NewCA(t)
	// Docker does this in a container's own network, since its user has no capabilities.
	rig.MustRun(t, host.Command("sh", "-c", "echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start"))
	bucket, picture := rig.StartBucket(t), rig.Bytes(1, 300_000)
	bucket.Put("a.png", "image/png", picture)

	context, config := t.TempDir(), filepath.Join(t.TempDir(), "geoedge")
	run(t, context, "cp", rig.Binary(t, "caddy"), rig.Binary(t, "coredns"), ".")
	run(t, context, "cp", ca.File, "ca-certificates.crt")
	run(t, context, "mkdir", config)
	rig.WriteFile(t, filepath.Join(config, "Caddyfile"), fmt.Sprintf(`http://%s, http://127.0.2.1 {
	media_cache %s {
		min_free 0
	}
}`, name, serveWithTLS(t, host, ca, bucket.URL)))
	rig.WriteFile(t, filepath.Join(config, "Corefile"), fmt.Sprintf(`%[1]s {
	geoedge {
		edge fra 50.11 8.68 127.0.2.1
		health http://%[1]s/_media_cache/health
		nameserver ns1.example.org
	}
}`, name))
	run(t, config, "chmod", "-R", "a+rX", ".")

	images := imageBuilder{t, host, context, config, t.TempDir()}
	images.start("caddy", "/data").WaitLog("serving initial configuration")
	images.start("coredns", "/var/lib/geoedge-coredns").WaitLog("CoreDNS-1.")

	host.Do(func() {
		reply, err := rig.Exchange("127.0.0.1:53", rig.Question(name, dns.TypeA, ""))
		rig.Check(t, err)
		if got := rig.Addresses(reply); !slices.Equal(got, []string{"127.0.2.1"}) {
			t.Errorf("the name server answered %v", got)
		}
	})
	client := &http.Client{Transport: &http.Transport{DialContext: host.DialContext}, Timeout: rig.Patience}
	for _, status := range []string{"MISS", "HIT"} {
		got := rig.Get(t, client, "http://127.0.2.1/a.png")
		if got.CacheStatus() != status || !bytes.Equal(got.Body, picture) {
			t.Errorf("the edge gave %d %s with %d bytes, want the picture as a %s", got.Status, got.CacheStatus(), len(got.Body), status)
		}
	}
}

// serveWithTLS shows a bucket on the host, at a URL that the edge can trust only through its image's roots.
func serveWithTLS(t *testing.T, host *netns.Host, ca *rig.CA, bucketURL string) string {
	bucket, err := url.Parse(bucketURL)
	rig.Check(t, err)
	certificate, err := tls.LoadX509KeyPair(ca.Issue("127.0.0.1"))
	rig.Check(t, err)
	var server *httptest.Server
	host.Do(func() {
		server = httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: bucket.Host}))
	})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + bucket.Path
}

type imageBuilder struct {
	t                        *testing.T
	host                     *netns.Host
	context, config, storage string
}

// buildah runs on the host, from which no registry can be reached.
func (b imageBuilder) buildah(args ...string) *exec.Cmd {
	storage := []string{"--storage-driver", "vfs", "--root", b.storage + "/root", "--runroot", b.storage + "/run"}
	return b.host.Command(rig.Program(b.t, "buildah", "apt-get install buildah"), append(storage, args...)...)
}

// start builds a program's image, and runs its default command.
func (b imageBuilder) start(program, stateFolder string) *rig.Process {
	t, image := b.t, "geoedge-"+program
	dockerfile := filepath.Join(rig.Root(t), "build/packaging", program, "Dockerfile")
	rig.MustRun(t, b.buildah("build", "--pull-never", "--isolation", "chroot", "-f", dockerfile, "-t", image, b.context))
	rig.MustRun(t, b.buildah("from", "--pull-never", "--name", program, image))

	output := func(args ...string) string {
		printed, err := b.buildah(args...).Output()
		rig.Check(t, err)
		return strings.TrimSpace(string(printed))
	}
	var inspected struct {
		OCIv1 struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
			}
		}
	}
	rig.Check(t, json.Unmarshal([]byte(output("inspect", program)), &inspected))
	config := inspected.OCIv1.Config
	owner := rig.MustRun(t, b.host.Command("stat", "--printf", "%u:%g", output("mount", program)+stateFolder))
	if config.User != "65532:65532" || owner != config.User {
		t.Errorf("%s runs as %q and %s belongs to %q, want 65532:65532 for both", image, config.User, stateFolder, owner)
	}

	process := rig.Start(t, b.buildah(slices.Concat([]string{
		"run", "--isolation", "chroot", "--volume", b.config + ":/etc/geoedge:ro", program,
	}, config.Entrypoint, config.Cmd)...))
	t.Cleanup(func() {
		if process.Running() {
			process.Stop()
		}
	})
	return process
}
