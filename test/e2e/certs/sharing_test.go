package certs

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

const sharingSite = "certificates.geoedge.invalid"

// sharingFleet is the example's edges, as many as a test needs. None has started.
type sharingFleet struct {
	*recipe.Edges
	t   *testing.T
	ca  *pebble.CA
	all []*rig.Edge
}

func newSharingFleet(t *testing.T, size int) *sharingFleet {
	t.Helper()
	zones := recipe.WithACMEZone(t)
	server := zones.Start()
	f := &sharingFleet{t: t}
	f.Edges, f.ca = edgesFor(t, zones, server, server.Addr())
	peers := "peers"
	for i := range size {
		f.all = append(f.all, f.New(fmt.Sprint("127.0.3.", i+1)))
		peers += " https://" + f.all[i].Addr()
	}
	f.Caddyfile = regexp.MustCompile(`peers https.*`).ReplaceAllString(f.Caddyfile, peers)
	return f
}

func (f *sharingFleet) start(edges ...*rig.Edge) {
	f.t.Helper()
	for _, edge := range edges {
		f.StartOn(edge)
	}
}

// startTogether launches all of the edges before it waits for any.
func (f *sharingFleet) startTogether(edges ...*rig.Edge) {
	f.t.Helper()
	for _, edge := range edges {
		rig.WriteFile(f.t, filepath.Join(edge.Dir, "Caddyfile"), f.CaddyfileOf(edge))
	}
	for _, edge := range edges {
		edge.Process = rig.Start(f.t, edge.Command("run", "--config", "Caddyfile"))
	}
}

// wantOne returns the certificate that all of the edges present, after so many orders.
func (f *sharingFleet) wantOne(orders int, edges ...*rig.Edge) *x509.Certificate {
	f.t.Helper()
	first := f.Certificate(edges[0], recipe.Name)
	for _, edge := range edges[1:] {
		if !f.Certificate(edge, recipe.Name).Equal(first) {
			f.t.Errorf("%s has another certificate than %s", edge.IP, edges[0].IP)
		}
	}
	if f.ca.Orders() != orders {
		f.t.Errorf("the CA has had %d orders, want %d", f.ca.Orders(), orders)
	}
	return first
}

func (f *sharingFleet) awaitRenewal(edges ...*rig.Edge) {
	f.t.Helper()
	for _, edge := range edges {
		rig.Eventually(f.t, edge.IP+" has the renewed certificate", func() bool {
			return time.Until(f.Certificate(edge, recipe.Name).NotAfter) > 24*time.Hour
		})
	}
}

func TestSevenEdgesMakeOneOrderAndALaterOneNone(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 8)
	f.startTogether(f.all[:7]...)
	f.wantOne(1, f.all[:7]...)

	f.start(f.all[7])
	f.wantOne(1, f.all...)
	f.all[7].WaitLog("took a peer's certificate")
	f.all[7].WaitLog(`"cleaning storage unit","storage":"FileStorage:`) // and not the storage's fields
}

func TestSevenEdgesMakeOneRenewal(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 7)
	f.AddGlobal("renew_interval 1s")
	f.ca.ShortenNext(20 * time.Second)
	f.startTogether(f.all...)
	f.awaitRenewal(f.all...)
	f.wantOne(2, f.all...)
}

func TestAnEdgeRenewsWhatAnotherOrderedWhenThatIsGone(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 2)
	orderer, other := f.all[0], f.all[1]
	f.ca.ShortenNext(30 * time.Minute) // which is due at the next start
	f.start(orderer)
	f.wantOne(1, orderer)
	f.start(other)
	first := f.wantOne(1, orderer, other)

	orderer.Kill()
	other.Stop()
	rig.Eventually(t, "a new certificate would have a later date", func() bool { return time.Since(first.NotBefore) > time.Second })
	f.start(other)
	f.awaitRenewal(other)
	f.start(orderer)
	f.awaitRenewal(orderer)
	f.wantOne(2, orderer, other)
}

func TestAnotherEdgeOrdersWhenTheOrdererDies(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 3)
	release := f.ca.Hold(t)
	f.start(f.all[0])
	rig.Eventually(t, "the first edge has set up its challenge", func() bool { return f.ca.Challenges() > 0 })
	f.start(f.all[1:]...)
	f.all[0].Kill()
	release()
	f.wantOne(2, f.all[1:]...)
}

func TestAnEdgeThatCannotOrderGivesWay(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 2)
	broken, sound := f.all[0], f.all[1]
	broken.Env = append(broken.Env, "TSIG_SECRET=YW5vdGhlciBzZWNyZXQ=")
	f.start(broken)
	broken.WaitLog(recipe.OrderFailed)
	f.start(sound)
	f.Certificate(sound, recipe.Name)
}

func TestCertificatesFromBeforeSharingStayInUse(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 3)
	sharing, old, joiner := f.Caddyfile, f.all[:2], f.all[2]
	f.WithoutSharing()
	before := map[*rig.Edge]*x509.Certificate{}
	for _, edge := range old {
		f.start(edge)
		before[edge] = f.Certificate(edge, recipe.Name)
		edge.Stop()
	}
	f.Caddyfile = sharing
	f.start(old...)
	for _, edge := range old {
		if !f.wantOne(2, edge).Equal(before[edge]) {
			t.Errorf("%s no longer has its certificate", edge.IP)
		}
	}

	// A reload keeps the edge able to give its certificate away.
	old[0].Stop()
	rig.MustRun(t, old[1].Command("reload", "--config", "Caddyfile", "--force"))
	f.start(joiner)
	f.wantOne(2, old[1], joiner)
}

func TestThePurgeSecretOpensNoKey(t *testing.T) {
	t.Parallel()
	const purgeSecret = "a-purge-secret-that-is-long-enough-for-storage"
	f := newSharingFleet(t, 2)
	ours, stranger := f.all[0], f.all[1]
	ours.Env = append(ours.Env, "PURGE_SECRET="+purgeSecret)
	f.start(ours)
	own := f.wantOne(1, ours)

	client := rig.Client(t, ours.IP, nil)
	client.Transport.(*http.Transport).TLSClientConfig.InsecureSkipVerify = true
	for _, authorization := range []string{"", purgeSecret, "Bearer " + purgeSecret} {
		got := rig.Get(t, client, "https://"+rig.Addr(sharingSite, ours.Port)+"/v1/certificate?name="+recipe.Name, "Authorization", authorization)
		if got.Status != http.StatusNotFound {
			t.Errorf("%q got %d: %.80s", authorization, got.Status, got.Body)
		}
	}

	stranger.Env = append(stranger.Env, "CERTIFICATE_SECRET="+purgeSecret)
	f.start(stranger)
	if f.wantOne(2, stranger).Equal(own) {
		t.Error("an edge that has only the purge secret took the certificate")
	}
	stranger.WaitLog("it has another secret")
}

func TestMistakesInSharingAreNamed(t *testing.T) {
	t.Parallel()
	f := newSharingFleet(t, 1)
	edge, right := f.all[0], f.CaddyfileOf(f.all[0])
	for _, c := range []struct{ pattern, replacement, want string }{
		{`\{env.CERTIFICATE_SECRET\}`, "{env.UNSET}", "{env.UNSET} is empty"},
		{`\{env.CERTIFICATE_SECRET\}`, "hunter2", "needs 32 or more"},
		{`\{env.PURGE_SECRET\}`, "{env.CERTIFICATE_SECRET}", "the same secret as another option"},
		{`secret \{env.CERTIFICATE_SECRET\}`, "", "needs both `peers` and `secret`"},
		{`peers https://`, "peers http://", "is not an edge's HTTPS address"},
		{`(?s)storage geoedge \{.*?\n\t\}`, "", "share_certificates needs the global option"},
		{`(?s)` + sharingSite + ` \{.*?\}`, "", "storage geoedge needs this site"},
	} {
		rig.WriteFile(t, filepath.Join(edge.Dir, "Caddyfile"), regexp.MustCompile(c.pattern).ReplaceAllLiteralString(right, c.replacement))
		if printed, code := rig.Run(t, edge.Command("validate", "--config", "Caddyfile")); code == 0 || !strings.Contains(printed, c.want) {
			t.Errorf("%s as %q: exit code %d, want an error with %q:\n%s", c.pattern, c.replacement, code, c.want, printed)
		}
	}
}
