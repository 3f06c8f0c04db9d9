package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// An object's file is a header, the body, and a table with one checksum for each
// part of the body. format_doc.go describes it; any change needs a new
// formatDir.
const (
	formatDir = "v1"
	magic     = "MCO1"
	suffix    = ".obj"

	// PartSize is the unit in which bodies are written, checked and found missing.
	PartSize = 64 << 10

	// MaxObject is the size of the largest object that can be stored.
	MaxObject = 256 << 30

	prefixLen   = 16  // magic, checksum, header length, body offset
	headerSlack = 128 // lets a revalidation rewrite the header in place
	maxHeader   = 256 << 10
	sumLen      = 4
)

// ErrDamaged reports a file that does not hold what was written to it.
var ErrDamaged = errors.New("damaged cache file")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Key names one stored object.
type Key struct {
	Namespace string
	httpcache.Key
	Variant string
}

// Meta is all that is known of an object but its body. It is never modified.
type Meta struct {
	Key       Key
	Epoch     Epoch  // from before the origin was asked
	Size      int64  // or httpcache.UnknownSize, until the download ends
	Source    string // the origin that supplied it
	Header    httpcache.Fields
	Freshness httpcache.Freshness

	// Generation is set on a vary marker: an empty object that stands at the key of
	// one that varies. It is part of the variants' keys, so removing the vary marker
	// puts them all out of reach.
	Generation string

	// Ahead says that no viewer has asked for it yet, so it takes only spare room. The file does not hold it.
	Ahead bool
}

// Resumable reports whether parts from separate downloads may be put together.
func (m *Meta) Resumable() bool {
	return m.Size != httpcache.UnknownSize && httpcache.IsStrong(m.Header.Get("Etag"))
}

// id is a key's hash, and names its file. A file holds its key, so a collision is
// only a miss. All queries and variants of a path share the first half.
type id struct{ path, rest uint64 }

func (k Key) id() id {
	n := id{path: hashPair(k.Namespace, k.Path)}
	if k.Query != "" || k.Variant != "" {
		n.rest = hashPair(k.Query, k.Variant)
	}
	return n
}

func hashPair(a, b string) uint64 {
	text := make([]byte, 0, 256)
	sum := sha256.Sum256(append(append(append(text, a...), 0), b...))
	return binary.BigEndian.Uint64(sum[:])
}

func (n id) fileName() string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], n.path)
	binary.BigEndian.PutUint64(raw[8:], n.rest)
	return hex.EncodeToString(raw[:]) + suffix
}

func parseFileName(name string) (id, bool) {
	raw, err := hex.DecodeString(strings.TrimSuffix(name, suffix))
	if err != nil || len(raw) != 16 {
		return id{}, false
	}
	n := id{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])}
	return n, n.fileName() == name
}

func partCount(size int64) int { return int((size + PartSize - 1) / PartSize) }

// partSum is never zero, which in the table means that the part is missing.
func partSum(data []byte) uint32 { return max(1, crc32.Checksum(data, castagnoli)) }

// encodeHeader lays out the header of a file whose body starts at bodyAt, or, if
// that is zero, chooses the place.
func encodeHeader(m *Meta, bodyAt int64) (header []byte, at int64) {
	le := binary.LittleEndian
	b := append(make([]byte, 0, 512), magic...)[:prefixLen]
	var flags int64
	if m.Freshness.MustRevalidate {
		flags = 1
	}
	f := m.Freshness
	for _, n := range []int64{int64(m.Epoch), m.Size, f.Born.UnixNano(), f.Checked.UnixNano(), int64(f.Lifetime), flags} {
		b = le.AppendUint64(b, uint64(n))
	}
	texts := []string{m.Key.Namespace, m.Key.Path, m.Key.Query, m.Key.Variant, m.Source, m.Generation}
	for _, field := range m.Header {
		texts = append(texts, field.Name, field.Value)
	}
	for _, text := range texts {
		b = append(le.AppendUint32(b, uint32(len(text))), text...)
	}
	if bodyAt == 0 {
		bodyAt = roundUp(int64(len(b))+headerSlack, 64)
	}
	le.PutUint32(b[8:], uint32(len(b)))
	le.PutUint32(b[12:], uint32(bodyAt))
	le.PutUint32(b[4:], crc32.Checksum(b[8:], castagnoli))
	return b, bodyAt
}

// headerLen reads the length of the header that b starts with.
func headerLen(b []byte) (int, error) {
	if len(b) < prefixLen || string(b[:len(magic)]) != magic {
		return 0, fmt.Errorf("%w: no header", ErrDamaged)
	}
	n := binary.LittleEndian.Uint32(b[8:])
	if n < prefixLen || n > maxHeader {
		return 0, fmt.Errorf("%w: a header of %d bytes", ErrDamaged, n)
	}
	return int(n), nil
}

func decodeHeader(b []byte) (m *Meta, bodyAt int64, err error) {
	le := binary.LittleEndian
	n, err := headerLen(b)
	if err != nil {
		return nil, 0, err
	}
	if n > len(b) || le.Uint32(b[4:]) != crc32.Checksum(b[8:n], castagnoli) {
		return nil, 0, fmt.Errorf("%w: the header fails its checksum", ErrDamaged)
	}
	d := decoder{rest: string(b[prefixLen:n])}
	m = &Meta{Epoch: Epoch(d.number(8)), Size: d.number(8), Header: make(httpcache.Fields, 0, 5)}
	m.Freshness = httpcache.Freshness{
		Born: time.Unix(0, d.number(8)), Checked: time.Unix(0, d.number(8)),
		Lifetime: time.Duration(d.number(8)), MustRevalidate: d.number(8)&1 != 0,
	}
	m.Key = Key{Namespace: d.text(), Key: httpcache.Key{Path: d.text(), Query: d.text()}, Variant: d.text()}
	m.Source, m.Generation = d.text(), d.text()
	for d.rest != "" {
		m.Header = append(m.Header, httpcache.Field{Name: d.text(), Value: d.text()})
	}
	bodyAt = int64(le.Uint32(b[12:]))
	if d.short || bodyAt < int64(n) || m.Size < httpcache.UnknownSize || m.Size > MaxObject {
		return nil, 0, fmt.Errorf("%w: a malformed header", ErrDamaged)
	}
	return m, bodyAt, nil
}

// decoder cuts values off one string, so that a header costs few allocations.
type decoder struct {
	rest  string
	short bool
}

func (d *decoder) take(n int64) string {
	if n > int64(len(d.rest)) {
		d.rest, d.short = "", true
		return ""
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number(width int64) int64 {
	var raw [8]byte
	copy(raw[:], d.take(width))
	return int64(binary.LittleEndian.Uint64(raw[:]))
}

func (d *decoder) text() string { return d.take(d.number(4)) }

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
