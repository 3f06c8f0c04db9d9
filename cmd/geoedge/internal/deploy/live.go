package deploy

import (
	"archive/tar"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

// live is what a server says of itself.
type live struct {
	processor string // as uname names it
	systemd   bool
	lacks     []string
	lead      time.Duration    // of its clock
	space     map[string]int64 // free bytes, by folder
	units     map[service]unit
	programs  map[service]string // SHA-256
	folders   []string           // the roots of the sites that it has
	addresses []netip.Addr
	sockets   []socket
	files     map[string]render.File
}

type unit struct {
	user            string // its ID
	active, enabled bool
	holdsSockets    bool // systemd keeps its ports open through a restart
}

type socket struct {
	protocol string
	at       netip.AddrPort
	user     string
}

func survey(m *machine) (*live, error) {
	asked := time.Now()
	clock, err := m.call("clock", "", nil)
	if err != nil {
		return nil, err
	}
	answered := time.Now()
	text, err := m.call("survey", "", nil)
	if err != nil {
		return nil, err
	}
	l := parseSurvey(text)
	theirs := time.Unix(number(strings.TrimSpace(clock)), 0)
	l.lead = max(theirs.Sub(answered), 0) + min(theirs.Sub(asked), 0)
	return l, l.fetch(m, recordPath, caddy.configuration(), caddyEnv, coredns.configuration())
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func parseSurvey(text string) *live {
	l := &live{space: map[string]int64{}, units: map[service]unit{}, programs: map[service]string{}, files: map[string]render.File{}}
	for line := range strings.Lines(text) {
		words := append(strings.Fields(line), make([]string, 10)...)
		switch words[0] {
		case "machine":
			l.processor = words[1]
		case "systemd":
			l.systemd = true
		case "lacks":
			l.lacks = append(l.lacks, words[1])
		case "space":
			l.space[words[1]] = number(words[2]) * number(words[3])
		case "unit":
			active := slices.Contains(words, "ActiveState=active") || slices.Contains(words, "ActiveState=reloading")
			l.units[service(words[1])] = unit{words[2], active, slices.Contains(words, "UnitFileState=enabled"), active && !slices.Contains(words, "NFileDescriptorStore=0")}
		case "program":
			l.programs[service(words[1])] = words[2]
		case "folder":
			l.folders = append(l.folders, words[1])
		case "address":
			addr, _ := netip.ParseAddr(words[1])
			l.addresses = append(l.addresses, addr)
		case "address6":
			raw, _ := hex.DecodeString(words[1])
			addr, _ := netip.AddrFromSlice(raw)
			l.addresses = append(l.addresses, addr)
		case "socket":
			l.sockets = append(l.sockets, parseSocket(line))
		}
	}
	return l
}

// parseSocket reads a line of /proc/net/tcp or its like, after the file's name. Addresses are little-endian words.
func parseSocket(line string) socket {
	file, rest, _ := strings.Cut(line, ":")
	_, rest, _ = strings.Cut(rest, ":")
	columns := append(strings.Fields(rest), make([]string, 7)...)
	host, port, _ := strings.Cut(columns[0], ":")
	raw, _ := hex.DecodeString(host)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	addr, _ := netip.AddrFromSlice(raw)
	portNumber, _ := strconv.ParseUint(port, 16, 16)
	protocol := strings.TrimSuffix(strings.TrimPrefix(file, "socket /proc/net/"), "6")
	return socket{strings.ToUpper(protocol), netip.AddrPortFrom(addr.Unmap(), uint16(portNumber)), columns[6]}
}

// fetch reads those of the files that exist, and all zones and keys.
func (l *live) fetch(m *machine, paths ...string) error {
	packed, err := m.call("files", "", []byte(strings.Join(paths, "\n")+"\n"))
	if err != nil {
		return err
	}
	for archive := tar.NewReader(strings.NewReader(packed)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		content, readErr := io.ReadAll(archive)
		if err := errors.Join(err, readErr); err != nil {
			return fmt.Errorf("reading its files: %w", err)
		}
		path := strings.TrimPrefix(header.Name, "./")
		l.files[path] = render.File{
			Path: path, Content: string(content), Mode: fs.FileMode(header.Mode).Perm(), Owner: header.Uname,
			Secret: path == caddyEnv || strings.HasPrefix(path, keysFolder),
		}
	}
}

func (l *live) text(path string) string { return l.files[path].Content }

func (l *live) has(path string) bool {
	_, found := l.files[path]
	return found
}
