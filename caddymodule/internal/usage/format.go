// Version 1 of a file of counts. Every later release reads it, which a test holds with
// testdata/v1.counts. An edge leaves alone a file of a version that it does not know.
//
// The file is usage/HASH.counts in the cache's folder, where HASH is the first 16 hexadecimal
// digits of the SHA-256 of the namespace. It is 449 records of 64 bytes. The first is the line
// "geoedge counts 1", and zeros. Its last 8 bytes may be the first 8 of the SHA-256 of the name
// of the site that last used the namespace. Then come 48 hours and 400 days, each at its number
// since 1970 modulo the number of its kind. An unused one is all zeros. Numbers are little-endian.
//
//	Offset  Bytes  Content
//	0       8      the start, in Unix seconds
//	8       48     requests, hits, errors, bytes to viewers, bytes to peers, bytes from origins
//	56      4      what counts toward origin_limit, in units of 64 KiB and rounded up; or zeros
//	60      4      the CRC-32C of the rest
//
// The file is overwritten in place and never synced. No record spans two sectors, so a power
// cut leaves each one old or new, and loses what the kernel had yet to write: some 30 s.

package usage

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	folderName = "usage"
	suffix     = ".counts"
	version    = "1"
	magic      = "geoedge counts "
	recordSize = 64
	chargeAt   = 56
	chargeUnit = 64 << 10
	checksumAt = 60
	siteAt     = recordSize - len(siteHash{})
	fileSize   = recordSize * (1 + len(table{}.hours) + len(table{}.days))

	// safeOpen neither follows a link out of the folder nor waits on a pipe.
	safeOpen = syscall.O_NOFOLLOW | syscall.O_NONBLOCK
)

var (
	errDamaged = errors.New("the file is damaged")
	firstLine  = regexp.MustCompile("^" + magic + `(\d+)\n`)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// siteHash is zero for a site that is not known.
type siteHash [8]byte

func hashSite(name string) siteHash {
	sum := sha256.Sum256([]byte(name))
	return siteHash(sum[:])
}

func filePath(dir, namespace string) string {
	sum := sha256.Sum256([]byte(namespace))
	return filepath.Join(dir, fmt.Sprintf("%x%s", sum[:8], suffix))
}

func listFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // if it is there but cannot be read, the first save says so
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == suffix {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func load(path string) (table, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|safeOpen, 0)
	if err != nil {
		return table{}, err
	}
	defer f.Close()
	image, err := io.ReadAll(io.LimitReader(f, int64(fileSize)))
	if err != nil {
		return table{}, err
	}
	return decode(image)
}

func overwrite(path string, image []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|safeOpen, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(image)
	return errors.Join(err, f.Close())
}

func (t *table) encode() []byte {
	image := make([]byte, fileSize)
	copy(image, magic+version+"\n")
	copy(image[siteAt:], t.site[:])
	for i, p := range slices.Concat(t.hours[:], t.days[:]) {
		if p.Start.IsZero() {
			continue
		}
		record := image[(i+1)*recordSize:][:recordSize]
		binary.LittleEndian.PutUint64(record, uint64(p.Start.Unix()))
		for j, field := range fields(&p.Counts) {
			binary.LittleEndian.PutUint64(record[8+8*j:], uint64(*field))
		}
		binary.LittleEndian.PutUint32(record[chargeAt:], uint32(min((p.OriginCharged+chargeUnit-1)/chargeUnit, math.MaxUint32)))
		binary.LittleEndian.PutUint32(record[checksumAt:], crc32.Checksum(record[:checksumAt], castagnoli))
	}
	return image
}

// decode returns the sound records even with errDamaged.
func decode(image []byte) (t table, err error) {
	line := firstLine.FindSubmatch(image)
	if line != nil && string(line[1]) != version {
		return t, fmt.Errorf("it has version %s, but this release reads version %s; upgrade, or remove the file", line[1], version)
	}
	if line == nil || len(image) != fileSize {
		err = errDamaged
	} else {
		t.site = siteHash(image[siteAt:])
	}
	for i := range min(len(image), fileSize)/recordSize - 1 {
		ring, length, at := t.hours[:], time.Hour, i
		if i >= len(t.hours) {
			ring, length, at = t.days[:], day, i-len(t.hours)
		}
		record := image[(i+1)*recordSize:][:recordSize]
		if p, ok := decodeRecord(record); ok && p.Start.Equal(p.Start.Truncate(length)) && place(p.Start, length, len(ring)) == at {
			ring[at] = p
		} else if bytes.Count(record, []byte{0}) != recordSize {
			err = errDamaged
		}
	}
	return t, err
}

func decodeRecord(record []byte) (p report.Period, ok bool) {
	start := binary.LittleEndian.Uint64(record)
	ok = start <= math.MaxUint32 && binary.LittleEndian.Uint32(record[checksumAt:]) == crc32.Checksum(record[:checksumAt], castagnoli)
	p.Start = time.Unix(int64(start), 0).UTC()
	p.OriginCharged = int64(binary.LittleEndian.Uint32(record[chargeAt:])) * chargeUnit
	for j, field := range fields(&p.Counts) {
		*field = int64(binary.LittleEndian.Uint64(record[8+8*j:]))
		ok = ok && *field >= 0
	}
	return p, ok
}
