package cache_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/geoedge/geoedge/test/rig"
)

// watchLeaks returns a check that the edge has come back to the goroutines and descriptors
// that it has now, give or take idle connections to the origin.
func (s *site) watchLeaks() (check func()) {
	const slack = 8
	usage := func() (goroutines, descriptors int) {
		s.client.CloseIdleConnections()
		return int(rig.Scrape(s.t, s.Admin).Sum("go_goroutines")), s.Descriptors()
	}
	goroutines, descriptors := usage()
	if goroutines == 0 {
		s.t.Fatal("the metrics have no go_goroutines")
	}
	return func() {
		s.t.Helper()
		rig.Eventually(s.t, fmt.Sprintf("the edge is back at %d goroutines and %d descriptors", goroutines, descriptors), func() bool {
			g, d := usage()
			return g <= goroutines+slack && d <= descriptors+slack
		})
		if strings.Contains(s.Log(), "panic") {
			s.t.Error("the edge logged a panic")
		}
	}
}

const noIdleConnections = "transport http {\nkeepalive off\n}\n"

func TestKilledDuringDownloads(t *testing.T) {
	t.Parallel()
	const limit = 20 * mib
	o, random := startOrigin(t), rand.New(rand.NewPCG(1, 1))
	s := startSite(t, o.URL, "max_size 20MiB")
	bodies := make([][]byte, 8)
	for i := range bodies {
		bodies[i] = o.put(fmt.Sprint("/", i), i, 4*mib)
	}
	for range 50 {
		var clients sync.WaitGroup
		started := make(chan struct{}, 3)
		for range cap(started) {
			i, from, killAfter := random.IntN(len(bodies)), random.IntN(2)*random.IntN(3*mib), random.IntN(mib)
			clients.Go(func() { s.readUntilKilled(fmt.Sprint("/", i), bodies[i], from, killAfter, started) })
		}
		for range cap(started) - 1 {
			<-started
		}
		s.Kill()
		clients.Wait()
		if used := s.diskUsed(); used > limit {
			t.Fatalf("the folder takes %d bytes", used)
		}
		s.Start(s.config)
	}
	for i, body := range bodies {
		s.get(fmt.Sprint("/", i)).is(200, "", body)
	}
}

func (s *site) readUntilKilled(path string, body []byte, from, signalAfter int, signal chan<- struct{}) {
	signalOnce := sync.OnceFunc(func() { signal <- struct{}{} })
	defer signalOnce()
	request, _ := http.NewRequest(http.MethodGet, s.URL(path), nil)
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	response, err := s.client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	var got bytes.Buffer
	_, _ = io.CopyN(&got, response.Body, int64(signalAfter))
	signalOnce()
	_, _ = got.ReadFrom(response.Body)
	if response.StatusCode != http.StatusPartialContent || !bytes.HasPrefix(body[from:], got.Bytes()) {
		s.t.Errorf("%s from %d: status %d with %d bytes that are not the object's", path, from, response.StatusCode, got.Len())
	}
}

func overwrite(path string, at int64, length int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(make([]byte, length), at)
	return err
}

var damages = map[string]func(path string) error{
	"truncated":            func(path string) error { return os.Truncate(path, 50*kib) },
	"emptied":              func(path string) error { return os.Truncate(path, 0) },
	"zeroed":               func(path string) error { return overwrite(path, 0, 2*mib) },
	"zeroed early":         func(path string) error { return overwrite(path, 10*kib, 100) },
	"zeroed late":          func(path string) error { return overwrite(path, mib, 100) },
	"deleted":              os.Remove,
	"gone with its folder": func(path string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(path))) },
}

func TestFilesDamagedBehindItsBack(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "memory 0\n"+noIdleConnections)
	noLeaks := s.watchLeaks()
	damageAll := func(damage func(string) error) {
		for _, file := range s.objectFiles() {
			if err := damage(file); err != nil && !os.IsNotExist(err) {
				t.Fatal(err)
			}
		}
	}
	for name, damage := range damages {
		path := "/" + strings.ReplaceAll(name, " ", "-")
		body := o.put(path, 1, 2*mib)
		release := o.hold()
		early := watch(t, s.client, s.URL(path))
		damageAll(damage)
		late := watch(t, s.client, s.URL(path))
		release(false)
		early.getsAll(body)
		late.getsAll(body)

		for range 5 { // until it is a settled hit
			s.get(path).is(200, "", body)
		}
		requests := len(o.seen())
		damageAll(damage)
		rig.Eventually(t, "a file that is "+name+" is fetched again", func() bool {
			s.get(path).is(200, "", body) // a deleted file serves for as long as it is open
			return len(o.seen()) > requests
		})
	}
	if s.metric("damaged_total") == 0 {
		t.Error("no damage was counted")
	}
	noLeaks()
}

// A limit on file sizes makes writes fail as they do on a full disk, and needs no privilege.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, noIdleConnections)
	noLeaks := s.watchLeaks()
	before, body := o.put("/before", 1, mib), o.put("/a", 2, 2*mib)
	s.get("/before").is(200, "MISS", before)
	var original unix.Rlimit
	rig.Check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &original))
	for _, room := range []uint64{0, 10 * kib, mib} {
		rig.Check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: room, Max: original.Max}, nil))
		s.get("/a").is(200, "", body)
		s.get("/a", "Range", "bytes=1500000-").is(206, "", body[1500000:])
		s.get("/before").is(200, "HIT", before)
	}
	s.WaitLog("cannot write to the cache")
	rig.Check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &original, nil))
	rig.Eventually(t, "the object is stored again", func() bool { return s.get("/a").is(200, "", body).CacheStatus() == "HIT" })
	noLeaks()
}

func TestReadOnlyFolder(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	stored, other := o.put("/stored", 1, mib), o.put("/other", 2, mib)
	s := startSite(t, o.URL, "")
	s.get("/stored").is(200, "MISS", stored)
	s.Stop()
	s.chmodFolder(0o555)
	t.Cleanup(func() { s.chmodFolder(0o755) })

	s.startUnprivileged()
	s.WaitLog("cannot write to the cache folder")
	for range 2 {
		s.get("/stored").is(200, "HIT", stored)
		s.get("/other").is(200, "BYPASS", other)
	}
}

func (s *site) chmodFolder(mode fs.FileMode) {
	rig.Check(s.t, filepath.WalkDir(s.folder(), func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, mode) }))
}

// startUnprivileged runs the edge as nobody if the test is root, whom no permission stops.
func (s *site) startUnprivileged() {
	cmd := s.Command("run", "--config", "Caddyfile")
	if os.Getuid() == 0 {
		cmd.Path = s.copyBinary()
		for _, path := range []string{cmd.Path, s.Dir, filepath.Dir(s.Dir)} {
			rig.Check(s.t, os.Chmod(path, 0o755))
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	s.Process = rig.Start(s.t, cmd)
	s.WaitLog("serving initial configuration")
}

// copyBinary holds off other tests' forks, whose hold on the open file would stop it from running.
func (s *site) copyBinary() string {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return rig.WriteFile(s.t, filepath.Join(s.Dir, "caddy"), rig.ReadFile(s.t, s.Binary))
}

func TestMisbehavingOrigin(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "transport http {\nkeepalive off\nresponse_header_timeout 3s\nread_timeout 3s\n}")
	noLeaks := s.watchLeaks()
	hang := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	endless := func(start, line string) http.HandlerFunc {
		return raw(func(conn net.Conn) {
			for _, err := io.WriteString(conn, start); err == nil; {
				_, err = io.WriteString(conn, line)
			}
		})
	}
	const broken = 0
	cases := map[string]struct {
		reply http.HandlerFunc
		code  int
	}{
		"hangs": {raw(hang), 504},
		"stalls": {raw(func(c net.Conn) {
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
			hang(c)
		}), broken},
		"endless-headers": {endless("HTTP/1.1 200 OK\r\n", "X-Filler: "+strings.Repeat("x", 1000)+"\r\n"), 502},
		"endless-hints":   {endless("", "HTTP/1.1 103 Early Hints\r\n\r\n"), 502},
		"not-http":        {rawText("SSH-2.0\n"), 502},
		"too-short":       {rawText("HTTP/1.1 200 OK\nEtag: \"x\"\nContent-Length: 9\n\nhalf"), broken},
		"absurd-length":   {rawText("HTTP/1.1 200 OK\nEtag: \"x\"\nContent-Length: 9000000000000000000\n\nhalf"), broken},
		"two-lengths":     {rawText("HTTP/1.1 200 OK\nContent-Length: 4\nContent-Length: 2\n\nhalf"), 502},
		"cut-chunks":      {rawText("HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n4\nhalf\n"), broken},
		"unasked-range":   {rawText("HTTP/1.1 206 OK\nEtag: \"x\"\nContent-Range: bytes 0-3/9\nContent-Length: 4\n\nhalf"), 502},
		"redirects":       {rawText("HTTP/1.1 302 Found\nLocation: /bucket/elsewhere\nContent-Length: 0\n\n"), 502},
	}
	o.answer(func(w http.ResponseWriter, r *http.Request) {
		if c, ok := cases[filepath.Base(r.URL.Path)]; ok {
			c.reply(w, r)
		}
	})
	var clients sync.WaitGroup
	for name, c := range cases {
		clients.Go(func() {
			r, err := rig.Fetch(s.client, http.MethodGet, s.URL("/"+name))
			if err == nil && r.Status != c.code && (c.code != broken || r.Status != http.StatusBadGateway) {
				t.Errorf("an origin that %s: got %d %q", name, r.Status, r.Body)
			}
		})
	}
	clients.Wait()
	o.answer(nil)
	for name := range cases {
		body := o.put("/"+name, 1, 9)
		s.get("/"+name).is(200, "MISS", body)
	}
	if failures := s.metric("origin_failures_total"); int(failures) != len(cases) {
		t.Errorf("%v failures were counted, want %d", failures, len(cases))
	}
	noLeaks()
}

func TestReloadsDuringDownloads(t *testing.T) {
	t.Parallel()
	const reloads = 100
	o := startOrigin(t)
	options := "transport http {\nread_timeout 10m\n}"
	s := startSite(t, o.URL, options)
	noLeaks := s.watchLeaks()
	client := &http.Client{Transport: reconnecting{s.client.Transport}}
	release := o.hold()
	var viewers []*viewer
	var body []byte
	for i := range reloads {
		path := fmt.Sprint("/", i/2) // each download is joined from the next configuration too
		body = o.put(path, 1, 300*kib)
		viewers = append(viewers, watch(t, client, s.URL(path)))
		s.load(siteBlock(o.URL, fmt.Sprintf("%s\nserved_by edge%d", options, i)))
	}
	release(false)
	for _, v := range viewers {
		v.getsAll(body)
	}
	s.client.CloseIdleConnections()
	s.get("/0").is(200, "HIT", body).has("X-Served-By", fmt.Sprint("edge", reloads-1))
	if requests := len(o.seen()); requests != reloads/2 {
		t.Errorf("%d objects took %d origin requests", reloads/2, requests)
	}
	noLeaks()
}

// reconnecting tries again as a browser does, since the kernel resets a new connection that
// it has queued on a listener which a reload then closes.
type reconnecting struct{ http.RoundTripper }

func (r reconnecting) RoundTrip(request *http.Request) (*http.Response, error) {
	if response, err := r.RoundTripper.RoundTrip(request); err == nil {
		return response, nil
	}
	return r.RoundTripper.RoundTrip(request)
}

// load is Reload without the cost of starting a process. It returns once the old admin
// listener has closed.
func (s *site) load(sites string) {
	s.t.Helper()
	logged := len(s.Log())
	request, err := http.NewRequest(http.MethodPost, "http://"+s.Admin+"/load", strings.NewReader(s.Caddyfile(sites)))
	rig.Check(s.t, err)
	request.Header.Set("Content-Type", "text/caddyfile")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	rig.Check(s.t, err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		s.t.Fatalf("the reload failed: %s", text)
	}
	s.WaitLogAfter(logged, "stopped previous server")
}
