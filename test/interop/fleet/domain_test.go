package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	domain      = "example.net"
	formerWebIP = "192.0.2.241"
	formerDNSIP = "192.0.2.242"
	blogPage    = "<h1>Hello</h1>"
)

const bloggerFile = `zones:
  - {name: example.net, records: example.net.zone}
sites:
  - name: example.net
    aliases: [www.example.net]
    folder: public
  - name: media.example.net
    origin: https://s3.example.org/media
    health_object: /health.txt
acme_ca: https://ca.example.org/dir
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.net}
  - {id: par, at: "Paris, FR", addresses: [192.0.2.2]}
  - {id: ams, at: Amsterdam, addresses: [192.0.2.3]}
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.example.net}
  - {id: tor, at: Toronto, addresses: [198.51.100.2]}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], nameserver: ns3.example.net}
  - {id: sao, at: Sao Paulo, addresses: [198.18.0.1]}
geoedge: |
  ttl 2s 1s
  health_interval 3s
  health_passes 1
`

// The wildcard serves www and media.
const formerRecords = `@ NS ns.former.net.
@ A ` + formerWebIP + `
* A ` + formerWebIP + `
@ MX 10 mail
@ TXT "v=spf1 mx -all"
@ CAA 0 issue "other-ca.example.com"
mail A 192.0.2.25
_dmarc TXT "v=DMARC1; p=reject"
key._domainkey CNAME ca.example.org.`

// rentAll returns an operator whose servers are those of a fleet's file, with nothing on them.
func rentAll(t *testing.T, w *world, file string) *operator {
	o := &operator{world: w, desk: w.addMachine("192.0.2.200"), dir: t.TempDir(), servers: map[string]*machine{}}
	for _, server := range regexp.MustCompile(`id: (\w+),.*addresses: \[(.*?)\]`).FindAllStringSubmatch(file, -1) {
		o.rent(server[1], server[2])
	}
	w.bucket.Put("health.txt", "text/plain", []byte("ok"))
	o.write(file)
	return o
}

// serveFormerBlog is the one web server that the blogger had before.
func (w *world) serveFormerBlog() *httptest.Server {
	certificate, err := tls.LoadX509KeyPair(w.ca.Issue(domain, "*."+domain))
	rig.Check(w.t, err)
	server := &httptest.Server{TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}, Config: &http.Server{
		Handler: http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, blogPage) }),
	}}
	w.network.AddHost(formerWebIP).Do(func() { server.Listener, err = net.Listen("tcp", formerWebIP+":443") })
	rig.Check(w.t, err)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return server
}

// resolve asks the validating resolver, and returns the data of the answer's records of that type.
func resolve(name string, qtype uint16) (data []string, validated bool, err error) {
	query := rig.Question(name, qtype, "")
	query.RecursionDesired, query.AuthenticatedData = true, true
	reply, err := rig.Exchange(resolverIP+":53", query)
	if err != nil {
		return nil, false, err
	}
	for _, rr := range reply.Answer {
		if rr.Header().Rrtype == qtype {
			data = append(data, strings.TrimPrefix(rr.String(), rr.Header().String()))
		}
	}
	if len(data) == 0 {
		return nil, false, fmt.Errorf("%s %s: %s without a record", name, dns.Type(qtype), dns.RcodeToString[reply.Rcode])
	}
	return data, reply.AuthenticatedData, nil
}

// visitor is a reader of the blog and a sender of mail, behind the validating resolver.
type visitor struct {
	client   *http.Client
	rounds   int
	failures []string
}

func (w *world) newVisitor() *visitor {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.roots))
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		addresses, _, err := resolve(strings.TrimSuffix(address, ":443"), dns.TypeA)
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, network, addresses[0]+":443")
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &visitor{client: &http.Client{Transport: transport, Timeout: rig.Patience}}
}

func (v *visitor) read(url string) string {
	reply, err := v.client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // A part is no page.
	return string(body)
}

func (v *visitor) visit() {
	v.rounds++
	for _, url := range []string{"https://example.net/", "https://www.example.net/", "https://media.example.net/page.html"} {
		if got := v.read(url); got != blogPage {
			v.failures = append(v.failures, url+": "+got)
		}
	}
	for _, want := range []struct {
		name  string
		qtype uint16
		data  string
	}{
		{domain, dns.TypeMX, "10 mail.example.net."},
		{"mail." + domain, dns.TypeA, "192.0.2.25"},
		{"_dmarc." + domain, dns.TypeTXT, `"v=DMARC1; p=reject"`},
		{"key._domainkey." + domain, dns.TypeA, webIP},
	} {
		if got, _, err := resolve(want.name, want.qtype); !slices.Equal(got, []string{want.data}) {
			v.failures = append(v.failures, fmt.Sprint(want.name, ": ", got, err))
		}
	}
}

// keepVisiting goes on until stop is called.
func (v *visitor) keepVisiting(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var visiting sync.WaitGroup
	visiting.Go(func() {
		for pace := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-pace {
			v.visit()
		}
	})
	t.Cleanup(visiting.Wait)
	return func() {
		cancel()
		visiting.Wait()
	}
}

func TestABloggerTakesOverASignedDomain(t *testing.T) {
	w := newWorld(t)
	registry, former, formerBlog := w.addRegistry(), w.addDNSHost(domain, formerDNSIP, formerRecords), w.serveFormerBlog()
	registry.change("", "ns.former A "+formerDNSIP, "example.net. NS ns.former", former.key.DS())
	visitor := w.newVisitor()
	stopVisiting := visitor.keepVisiting(t)

	o := rentAll(t, w, bloggerFile)
	export := func(text string) { rig.WriteFile(t, filepath.Join(o.dir, "example.net.zone"), text) }
	export(replaced(o, former.export(), `_dmarc.*`, ""))
	w.bucket.Put("page.html", "text/html", []byte(blogPage))
	o.copyAndStart("")
	o.publishFolder(domain, "index.html", blogPage)

	// What would break is named, and is put right at the former host.
	printed, _ := o.run("geoedge check")
	for _, want := range []string{
		"fault: your present DNS host has `_dmarc.example.net TXT \"v=DMARC1; p=reject\"`, which the move would lose",
		`fault: the CAA records of example.net (0 issue "other-ca.example.com") forbid ca.example.net`,
		"advice: net has a DS record of the present DNS host",
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("want %q, but the first check printed:\n%s", want, printed)
		}
	}
	former.change("", append(o.waitForStep(t, domain, "get their certificates first"), `@ CAA 0 issue "ca.example.net"`)...)
	o.waitForFault(t, "", "certificate: .* has no certificate")
	o.restartEdges()
	o.waitForStep(t, domain, "Put the other faults right first")
	export(former.export())
	o.copyAndStart("")

	o.awaitProbes(t, "fra", "ash", "sin")
	o.waitForStep(t, domain, "Remove that DS record")
	registry.change("\tDS\t")
	o.wantStep(t, "before you change the NS records")
	registry.change("example.net. NS", o.waitForStep(t, domain, "Put these records in net")...)
	o.wantStep(t, "before you add the DS record")
	registry.change("", o.waitForStep(t, domain, "Add this record to net")...)
	former.process.Kill()
	formerBlog.Close()
	if r := o.waitUntilSound(t); len(r.Edges) != 7 || len(r.Steps) != 0 {
		t.Errorf("the check saw %+v", r)
	}
	rig.Eventually(t, "the mail's and the blog's records are validated", func() bool {
		_, mail, _ := resolve(domain, dns.TypeMX)
		_, blog, _ := resolve("www."+domain, dns.TypeA)
		return mail && blog
	})
	stopVisiting()
	if visitor.rounds == 0 || len(visitor.failures) > 0 {
		t.Errorf("%d failures in %d rounds:\n%s", len(visitor.failures), visitor.rounds, strings.Join(visitor.failures, "\n"))
	}

	t.Run("sites fail by themselves", func(t *testing.T) { sitesFailByThemselves(t, o) })
	t.Run("a name alone is checked in its zone", func(t *testing.T) {
		o.waitFor(t, "www."+domain, "the alias leads to every edge", func(r result) bool { return r.OK && len(r.Edges) == 7 })
	})
	t.Run("a record differs on one name server", func(t *testing.T) {
		onServer("ash", domain+".zone", "p=reject", "p=none")(o)
		o.waitForFault(t, "", "answers: name servers answer differently: for _dmarc.example.net TXT, ns2")
		o.waitForFault(t, "", "answers: ns2.* gives .*p=none.* but example.net.zone has .*p=reject")
	})
}

// awaitProbes waits until name servers have every edge up. While they get there, their answers differ.
func (o *operator) awaitProbes(t *testing.T, nameservers ...string) {
	t.Helper()
	state := regexp.MustCompile(`(?m)^coredns_geoedge_address_up\{.*\} (\d)$`)
	for _, id := range nameservers {
		rig.Eventually(t, id+" has every edge up", func() bool {
			metrics, _ := o.servers[id].shell("curl -s http://127.0.0.1:9153/metrics").Output()
			states := state.FindAllStringSubmatch(string(metrics), -1)
			return len(states) > 0 && !slices.ContainsFunc(states, func(match []string) bool { return match[1] != "1" })
		})
	}
}

// wantStep checks once: a wait begins with the first check that misses a record.
func (o *operator) wantStep(t *testing.T, text string) {
	t.Helper()
	if r := o.check(t, ""); len(r.Steps) != 1 || !strings.Contains(r.Steps[0].Todo, text) || len(r.Steps[0].Records) > 0 {
		t.Fatalf("want the step %q, but the check saw %+v", text, r)
	}
}

func sitesFailByThemselves(t *testing.T, o *operator) {
	t.Helper()
	answers := func(host string) []string {
		reply, err := rig.Exchange("192.0.2.1:53", rig.Question(host, dns.TypeA, "203.0.113.0/24"))
		rig.Check(t, err)
		return rig.Addresses(reply)
	}
	const sin = "203.0.113.1"
	rig.Eventually(t, "the alias is steered", func() bool { return slices.Equal(answers("www."+domain), []string{sin}) })
	undo := onServer("sin", "Caddyfile", `s3.example.org/media`, "s3.example.org/none")(o)
	defer undo()
	rig.Eventually(t, "sin leaves the answers for media", func() bool { return !slices.Contains(answers("media."+domain), sin) })
	if got := append(answers(domain), answers("www."+domain)...); !slices.Equal(got, []string{sin, sin}) {
		t.Errorf("the blog's names lead to %q", got)
	}
	o.waitForFault(t, "", `health_object: sin cannot get health_object.*\(site media.example.net\)`)
}

// A new domain with a zone inside it, a domain without a site, and a name that is in use within someone else's zone.
const severalZones = `zones: [{name: example.net}, {name: shop.example.net}, {name: mail.net, records: mail.zone}]
sites:
  - {name: shop.example.net, aliases: [example.net, media.example.org], origin: "https://s3.example.org/media"}
acme_ca: https://ca.example.org/dir
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.org}
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.example.org}
`

func TestEachOfSeveralZonesGetsItsOwnSteps(t *testing.T) {
	w := newWorld(t)
	registry := w.addRegistry()
	const inUse = "media A " + formerWebIP + "\n"
	w.publish(inUse)
	o := rentAll(t, w, severalZones)
	rig.WriteFile(t, filepath.Join(o.dir, "mail.zone"), "@ MX 10 mx.example.com.\nlists MX 10 mx.example.com.")
	o.copyAndStart("")

	challenges := strings.Join(o.waitForStep(t, name, "get their certificates first"), "\n")
	w.publish(inUse + challenges)
	for _, zone := range []string{domain, "mail.net"} {
		registry.change("", o.waitForStep(t, zone, "Put these records in net")...)
	}
	o.waitForFault(t, "", "certificate: .* has no certificate for shop")
	o.restartEdges()
	delegation := o.waitForStep(t, name, "Put these records in example.org")
	w.publish(regexp.MustCompile(`(?m)^.*acme.*$`).ReplaceAllString(challenges, "") + "\n" + strings.Join(delegation, "\n"))
	o.waitUntilSound(t)
	for host, qtype := range map[string]uint16{
		domain: dns.TypeA, name: dns.TypeA, "shop." + domain: dns.TypeA, "acme.shop." + domain: dns.TypeSOA, "mail.net": dns.TypeMX,
	} {
		if _, validated, err := resolve(host, qtype); !validated {
			t.Errorf("%s is not validated: %v", host, err)
		}
	}
	// A resolver may conclude from one denial which other types a name lacks (RFC 8198).
	query := rig.Question("lists.mail.net", dns.TypeA, "")
	query.IsEdns0().SetDo()
	denial, err := rig.Exchange("192.0.2.1:53", query)
	rig.Check(t, err)
	if !slices.ContainsFunc(denial.Ns, func(rr dns.RR) bool {
		nsec, ok := rr.(*dns.NSEC)
		return ok && slices.Contains(nsec.TypeBitMap, dns.TypeMX)
	}) {
		t.Errorf("in a zone without a site, a denial hides the name's MX record:\n%v", denial)
	}
}
