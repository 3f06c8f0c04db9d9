// Command bench measures geoedge and media_cache beside their peers and floors, on loopback
// and in network namespaces.
// It prints Markdown tables, and its progress to standard error. docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

// bench is one run. Its T is that of the innermost scope.
type bench struct {
	rig.T
	rows     *regexp.Regexp
	servers  *regexp.Regexp
	rounds   int
	duration time.Duration
	cpus     cpus
	profiles string // a folder
	other    string // likewise
}

func main() {
	b := bench{rows: regexp.MustCompile(""), servers: regexp.MustCompile("")}
	flag.TextVar(b.rows, "rows", b.rows, "run the rows that match this `regexp`, such as wait/cold, h2/hot, miss, video or dns")
	flag.TextVar(b.servers, "servers", b.servers, "compare only with the servers that match this `regexp`, such as nginx|floor")
	flag.IntVar(&b.rounds, "rounds", 7, "how often each server is measured in each row")
	flag.DurationVar(&b.duration, "time", 450*time.Millisecond, "about how long a server is loaded in one round")
	flag.StringVar(&b.profiles, "profile", "", "save a CPU profile of the edge in each row to this `folder`")
	flag.StringVar(&b.other, "other", "", "also measure the caddy and coredns in this `folder`, such as those of a release")
	serverCPUs := flag.Int("cpus", 1, "how many CPUs a server gets")
	flag.Parse()
	rig.Main("bench", func(s *rig.Script) {
		b.T = s
		if flag.NArg() > 0 {
			s.Fatalf("unexpected argument %q; choose rows with -rows", flag.Arg(0))
		}
		if b.rounds < 1 || b.duration <= 0 || *serverCPUs < 1 {
			s.Fatalf("-rounds, -time and -cpus must be above zero")
		}
		b.cpus = divideCPUs(s, *serverCPUs)
		b.run()
	})
}

func (b bench) run() {
	ran := false
	for _, section := range []func(bench) string{waits, visits, hits, misses, video, queries} {
		b.scoped(func(b bench) {
			report := section(b)
			fmt.Print(report)
			ran = ran || report != ""
		})
	}
	if !ran {
		b.Fatalf("no row matches %q; try h2/hot, miss, video or dns", b.rows)
	}
}

// scoped ends the servers and removes the folders of body as soon as it returns.
func (b bench) scoped(body func(bench)) {
	s := &scope{T: b.T}
	b.Cleanup(s.end)
	b.T = s
	body(b)
	s.end()
}

// workPath names a file that is slow to make, and so is kept between runs.
func (b bench) workPath(name string) string {
	dir := filepath.Join(rig.Root(b), ".work", "bench")
	rig.Check(b, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, name)
}

func (b bench) debianProgram(name, debianPackage string) string {
	return rig.Program(b, name, "apt-get install "+debianPackage)
}
