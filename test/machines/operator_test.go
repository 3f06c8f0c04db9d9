package machines

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// operator is the person with fleet.yaml.
type operator struct {
	*world
	desk    string
	records []string // in the parent zone
	secrets []string // all that secrets/ has held
}

func newOperator(t *testing.T) *operator {
	o := &operator{world: newWorld(t)}
	o.desk = o.path("desk")
	rig.Check(t, os.Mkdir(o.desk, 0o755))
	for _, name := range []string{"geoedge", "caddy", "coredns"} {
		o.install(name, rig.ReadFile(t, rig.Binary(t, name)))
	}
	return o
}

// install replaces one of the programs of the operator's release.
func (o *operator) install(name, content string) {
	if name != "geoedge" {
		name = "geoedge-" + name
	}
	rig.Check(o.t, os.Chmod(rig.WriteFile(o.t, o.path("path/"+name), content), 0o755))
}

// upgrade makes another release of a program, which differs in some bytes after its end.
func (o *operator) upgrade(name, release string) {
	o.install(name, rig.ReadFile(o.t, rig.Binary(o.t, name))+release)
}

func (o *operator) file(name string) string { return filepath.Join(o.desk, name) }

func (o *operator) write(name, text string) { rig.WriteFile(o.t, o.file(name), text) }

// edit replaces a text of fleet.yaml.
func (o *operator) edit(t *testing.T, old, text string) {
	t.Helper()
	file := rig.ReadFile(t, o.file("fleet.yaml"))
	if !strings.Contains(file, old) {
		t.Fatalf("%q is not in:\n%s", old, file)
	}
	o.write("fleet.yaml", strings.Replace(file, old, text, 1))
}

func (o *operator) environment() []string {
	return []string{"PATH=" + o.path("path") + ":/usr/bin:/bin", "SSL_CERT_FILE=" + o.path("roots.pem"), "XDG_CACHE_HOME=" + o.path("cache"), "USER=ana"}
}

// transcript is what a command has printed so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type command struct {
	*exec.Cmd
	*transcript
	began time.Time
}

func (o *operator) start(t *testing.T, args string) command {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	c := command{exec.CommandContext(ctx, o.path("path/geoedge"), strings.Fields(args)...), new(transcript), time.Now()}
	c.Dir, c.Env, c.Stdout, c.Stderr, c.WaitDelay = o.desk, o.environment(), c.transcript, c.transcript, time.Second
	rig.Check(t, c.Start())
	return c
}

// finish wants an exit code, output that matches each pattern, and no secret in it.
func (o *operator) finish(t *testing.T, c command, code int, patterns ...string) string {
	t.Helper()
	_ = c.Wait()
	printed := c.transcript.String()
	t.Logf("$ geoedge %s\n%s[exit code %d after %.0f s]", strings.Join(c.Args[1:], " "), printed, c.ProcessState.ExitCode(), time.Since(c.began).Seconds())
	if c.ProcessState.ExitCode() != code {
		t.Fatalf("want the exit code %d", code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(printed) {
			t.Fatalf("the output does not match %q", pattern)
		}
	}
	files, _ := filepath.Glob(o.file("secrets/*.secret"))
	for _, file := range files {
		o.secrets = append(o.secrets, strings.Fields(rig.ReadFile(t, file))...)
	}
	for _, secret := range o.secrets {
		if strings.Contains(printed, secret) {
			t.Fatal("the output shows a secret")
		}
	}
	return printed
}

func (o *operator) run(t *testing.T, args string, code int, patterns ...string) string {
	t.Helper()
	return o.finish(t, o.start(t, args), code, patterns...)
}

var recordLine = regexp.MustCompile(`(?m)^\s+(\S+\. IN .*)$`)

// follow puts the records that a command printed into the parent zone, and reports whether there were any.
func (o *operator) follow(t *testing.T, printed string) bool {
	lines := recordLine.FindAllStringSubmatch(printed, -1)
	for _, line := range lines {
		o.records = append(o.records, line[1])
	}
	o.publishRecords(t)
	return len(lines) > 0
}

// publishRecords waits until the resolver has seen the new zone, and has forgotten the one before.
func (o *operator) publishRecords(t *testing.T) {
	for range 2 {
		mark := fmt.Sprint(time.Now().UnixNano())
		rig.WriteFile(t, o.path("parent.zone"), parentZone+strings.Join(o.records, "\n")+"\nmark TXT "+mark+"\n")
		eventually(t, "the parent's new records", func() bool {
			query := rig.Question("mark.example.org", dns.TypeTXT, "")
			query.RecursionDesired = true
			reply, err := rig.Exchange(resolverIP+":53", query)
			return err == nil && strings.Contains(reply.String(), mark)
		})
	}
}

// linger keeps the machines, if the test was asked to, until the time is up or the printed script is removed.
func (o *operator) linger() {
	if *keep == 0 {
		return
	}
	script := filepath.Join(rig.Root(o.t), ".work", "desk")
	rig.WriteFile(o.t, script, fmt.Sprintf("#!/bin/sh\nexec nsenter --target %d --net --mount env -i -C '%s' '%s' CURL_CA_BUNDLE='%s' \"${@:-sh}\"\n",
		os.Getpid(), o.desk, strings.Join(o.environment(), "' '"), o.path("roots.pem")))
	rig.Check(o.t, os.Chmod(script, 0o755))
	defer os.Remove(script)
	fmt.Printf("%s runs a command, or a shell, at the operator's desk. The parent zone is ../parent.zone there. Remove the script to stop the machines.\n", script)
	for deadline := time.Now().Add(*keep); time.Now().Before(deadline); time.Sleep(time.Second) {
		if _, err := os.Stat(script); err != nil {
			return
		}
	}
}
