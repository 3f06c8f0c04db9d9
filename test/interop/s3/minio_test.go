package s3_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

// minio is a real MinIO with the bucket "media", which notifies an edge as the manual says.
type minio struct {
	t          *testing.T
	addr, home string
}

func startMinIO(t *testing.T, addr, eventsURL string) *minio {
	m := &minio{t, addr, t.TempDir()}
	program := rig.Program(t, "minio", "micromamba install -y -p .work/conda -c conda-forge minio-server")
	cmd := exec.Command(program, "server", filepath.Join(m.home, "data"), "--address", addr, "--console-address", rig.Addr("127.0.0.1", rig.Port(t)))
	cmd.Env = []string{
		"HOME=" + m.home, "MINIO_ROOT_USER=" + keyID, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		"MINIO_NOTIFY_WEBHOOK_ENABLE_EDGES=on", "MINIO_NOTIFY_WEBHOOK_ENDPOINT_EDGES=" + eventsURL, "MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_EDGES=" + purgeSecret,
	}
	rig.Start(t, cmd).WaitListening(addr)
	rig.Eventually(t, "MinIO is ready", func() bool {
		got, err := rig.Fetch(http.DefaultClient, http.MethodGet, "http://"+addr+"/minio/health/cluster", "Connection", "close")
		return err == nil && got.Status == http.StatusOK
	})
	m.aws("create-bucket")
	m.aws("put-bucket-notification-configuration", "--notification-configuration", `{"QueueConfigurations": [{"QueueArn": "arn:minio:sqs::EDGES:webhook",
		"Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:ObjectAccessed:*"]}]}`)
	return m
}

func (m *minio) aws(args ...string) {
	m.t.Helper()
	cmd := exec.Command(rig.Program(m.t, "aws", "apt-get install awscli"),
		append([]string{"--endpoint-url", "http://" + m.addr, "s3api", args[0], "--bucket", "media"}, args[1:]...)...)
	cmd.Env = []string{
		"HOME=" + m.home, "LANG=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true", "AWS_DEFAULT_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + keyID, "AWS_SECRET_ACCESS_KEY=" + secret,
	}
	rig.MustRun(m.t, cmd)
}

func (m *minio) put(key string, body []byte) {
	m.t.Helper()
	m.aws("put-object", "--key", key, "--body", rig.WriteFile(m.t, filepath.Join(m.home, "upload"), string(body)))
}

func TestMinIOsEventsWarmAndPurge(t *testing.T) {
	addr, port := rig.Addr("127.0.0.1", rig.Port(t)), rig.Port(t)
	edges := []*rig.Edge{rig.NewEdge(t, "127.0.0.11", port), rig.NewEdge(t, "127.0.0.12", port)}
	for _, e := range edges {
		e.Start(fmt.Sprintf("http://:{$PORT} {\nmedia_cache http://%s/media/public {\nmin_free 0\nmissing_ttl 1h\n%s\npurge_secret %s\npeers %s %s\n}\n}",
			addr, rightKeys, purgeSecret, edges[0].URL(""), edges[1].URL("")))
	}
	m := startMinIO(t, addr, edges[0].URL("/_media_cache/v1/events"))
	metric := func(e *rig.Edge, name string, labels ...string) float64 {
		return rig.Scrape(t, e.Admin).Sum("caddy_media_cache_"+name, labels...)
	}
	const key, target = "public/dir/a b+é%.png", "/dir/a%20b%2B%C3%A9%25.png"
	m.put(strings.Replace(key, "public", "private", 1), []byte("outside the prefix"))
	for i, body := range [][]byte{rig.Bytes(1, 300_000), rig.Bytes(2, 200_000)} {
		m.put(key, body)
		rig.Eventually(t, "the other edge is warm", func() bool { return metric(edges[0], "replications_total", `result="done"`) == float64(i+1) })
		for _, e := range edges {
			want(t, get(t, e, target), http.StatusOK, "HIT", body)
		}
	}
	if got := metric(edges[0], "origin_bytes_total") + metric(edges[1], "origin_bytes_total", `upstream="origin"`); got != 500_000 {
		t.Errorf("the bucket sent %v bytes, want each version once", got)
	}

	m.aws("delete-object", "--key", key)
	rig.Eventually(t, "the removal has arrived", func() bool { return metric(edges[0], "purges_total") >= 3 })
	for _, e := range edges {
		if got := get(t, e, target); got.Status != http.StatusNotFound {
			t.Errorf("%s answers %d after the removal", e.IP, got.Status)
		}
	}
	if got := metric(edges[1], "purges_received_total"); got != 3 {
		t.Errorf("%v purges, want none for reads or for keys outside the prefix", got)
	}
}
