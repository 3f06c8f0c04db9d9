package purgequeue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format_doc.go describes the format. Every release must read testdata/v1.db.
const version = "1"

var (
	metaBucket  = []byte("meta")
	versionKey  = []byte("version")
	historyKey  = []byte("history")
	lastKey     = []byte("last")
	peersBucket = []byte("peers")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

const (
	flagPrefix  = 1
	seqSize     = 8
	lockTimeout = time.Second
)

// ErrDamaged means that the file held purges that cannot be known.
var ErrDamaged = errors.New("the purge queue is damaged")

var errVersion = errors.New("run the release that wrote it, or delete it")

// snapshot is what the file holds.
type snapshot struct {
	history string
	last    Seq
	lanes   map[string][]Purge
}

func seqKey(seq Seq) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

func (e Purge) value() []byte {
	var flags byte
	if e.Prefix {
		flags |= flagPrefix
	}
	value := append([]byte{flags}, e.Path...)
	return binary.BigEndian.AppendUint32(value, checksum(seqKey(e.Seq), value))
}

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, content)
}

func decode(key, value []byte) (Purge, error) {
	end := len(value) - crc32.Size
	if len(key) != seqSize || end < 1 || checksum(key, value[:end]) != binary.BigEndian.Uint32(value[end:]) {
		return Purge{}, errors.New("an entry fails its checksum")
	}
	target := Target{Path: string(value[1:end]), Prefix: value[0]&flagPrefix != 0}
	return Purge{target, binary.BigEndian.Uint64(key)}, nil
}

// load tells a file that is damaged from one that may be fine but cannot be read now.
func load(path string) (snapshot, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return snapshot{}, nil
	} else if err != nil {
		return snapshot{}, fmt.Errorf("reading the purge queue: %w", err)
	}
	_ = f.Close()
	stored, err := read(path)
	switch {
	case errors.Is(err, errVersion), errors.Is(err, bolterrors.ErrTimeout):
		return snapshot{}, fmt.Errorf("reading the purge queue %s: %w", path, err)
	case err != nil:
		return snapshot{}, fmt.Errorf("%w: %s: %w", ErrDamaged, path, err)
	}
	return stored, nil
}

func read(path string) (stored snapshot, err error) {
	// bbolt panics on a bad page, and faults on a file that was cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return snapshot{}, err
	}
	defer db.Close()
	stored.lanes = map[string][]Purge{}
	err = db.View(stored.readFrom)
	return stored, err
}

func (s *snapshot) readFrom(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if err := checkVersion(meta); err != nil {
		return err
	}
	if last := meta.Get(lastKey); len(last) == seqSize {
		s.history, s.last = string(meta.Get(historyKey)), binary.BigEndian.Uint64(last)
	}
	peers := tx.Bucket(peersBucket)
	if peers == nil {
		return errors.New("it has no list of peers")
	}
	return peers.ForEach(func(peer, _ []byte) error {
		return peers.Bucket(peer).ForEach(func(key, value []byte) error {
			e, err := decode(key, value)
			s.lanes[string(peer)] = append(s.lanes[string(peer)], e)
			return err
		})
	})
}

func checkVersion(meta *bolt.Bucket) error {
	var found string
	if meta != nil {
		found = string(meta.Get(versionKey))
	}
	if _, err := strconv.Atoi(found); err != nil {
		return errors.New("it has no version")
	}
	if found != version {
		return fmt.Errorf("its format is version %s, and this release reads %s; %w", found, version, errVersion)
	}
	return nil
}

func initialize(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket(peersBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(version))
}

// writeTo makes a database that has the purges up to saved equal to the snapshot.
func (s snapshot) writeTo(tx *bolt.Tx, saved Seq) error {
	meta, peers := tx.Bucket(metaBucket), tx.Bucket(peersBucket)
	if err := errors.Join(meta.Put(historyKey, []byte(s.history)), meta.Put(lastKey, seqKey(s.last))); err != nil {
		return err
	}
	var finished []string
	cursor := peers.Cursor()
	for name, _ := cursor.First(); name != nil; name, _ = cursor.Next() {
		if s.lanes[string(name)] == nil {
			finished = append(finished, string(name))
		}
	}
	for _, peer := range finished {
		if err := peers.DeleteBucket([]byte(peer)); err != nil {
			return err
		}
	}
	for peer, entries := range s.lanes {
		bucket, err := peers.CreateBucketIfNotExists([]byte(peer))
		if err != nil {
			return err
		}
		if err := writeLane(bucket, entries, saved); err != nil {
			return err
		}
	}
	return nil
}

func writeLane(bucket *bolt.Bucket, entries []Purge, saved Seq) error {
	bucket.FillPercent = 1 // keys only ever go at the end
	var confirmed []Seq
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && binary.BigEndian.Uint64(key) < entries[0].Seq; key, _ = cursor.Next() {
		confirmed = append(confirmed, binary.BigEndian.Uint64(key))
	}
	for _, seq := range confirmed {
		if err := bucket.Delete(seqKey(seq)); err != nil {
			return err
		}
	}
	for _, e := range (lane{purges: entries}).after(saved).purges {
		if err := bucket.Put(seqKey(e.Seq), e.value()); err != nil {
			return err
		}
	}
	return nil
}
