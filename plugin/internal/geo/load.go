package geo

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/geoedge/geoedge/plugin/internal/builtin"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
)

const (
	// maxNetworksPerNode ends the walk of a damaged tree that loops. A sound tree has one
	// network for each node, or a few where its writer shares subtrees.
	maxNetworksPerNode = 64

	// networksPerCollection keeps garbage, of decoding and of queries, from doubling a heap that
	// holds the whole file.
	networksPerCollection = 500_000
)

// FileError is what is wrong with one of a database's files.
type FileError struct {
	Name    string
	Geofeed bool
	Err     error
}

func (e *FileError) Error() string { return e.Name + ": " + e.Err.Error() }

func (e *FileError) Unwrap() error { return e.Err }

// loadLayer reads the version of a file that has the stamp.
func loadLayer(name string, geofeed bool, stamp os.FileInfo) (*layer, error) {
	load := loadDatabase
	if geofeed {
		load = loadFeed
	}
	l, err := load(name, stamp)
	if err == nil && !sameStamp(stamp, stampOf(name)) {
		err = errors.New("changed while it was being read")
	}
	if err != nil {
		return nil, &FileError{name, geofeed, err}
	}
	return l, nil
}

func loadDatabase(name string, stamp os.FileInfo) (*layer, error) {
	if name == Builtin {
		return builtinLayer(), nil
	}
	// The file's bytes are several times the size of its tables: make room, and give it back.
	debug.FreeOSMemory()
	defer debug.FreeOSMemory()
	data, err := readDatabase(name)
	if err != nil {
		return nil, err
	}
	reader, err := maxminddb.OpenBytes(data)
	if err != nil {
		return nil, unreadable(name, data)
	}
	var decoder recordDecoder
	tables, err := walk(reader, &decoder)
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	if err := decoder.positionError(); err != nil {
		return nil, err
	}
	return &layer{File: File{name, reader.Metadata.DatabaseType, reader.Metadata.BuildTime().UTC()}, tables: tables, stamp: stamp}, nil
}

var builtinLayer = sync.OnceValue(func() *layer {
	var b tableBuilder
	indexes := map[int]uint32{} // two million ranges share a few thousand places
	for r := range builtin.Ranges() {
		index, known := indexes[r.Place]
		if !known {
			index = b.places.index(Place{Country: CodeOf(r.Country)}.withPosition(r.Lat, r.Lon))
			indexes[r.Place] = index
		}
		b.ranges[FamilyOf(r.First)].Add(ipmap.Between(r.First, r.Last, index))
	}
	return &layer{File: File{Builtin, "built-in", builtin.Date()}, tables: b.tables()}
})

// walk visits every network, and decodes each distinct record once.
func walk(reader *maxminddb.Reader, decoder *recordDecoder) ([2]Table, error) {
	var (
		b       tableBuilder
		decoded = map[uint32]uint32{} // from a record's offset to its place
		budget  = (reader.Metadata.NodeCount + 1) * maxNetworksPerNode
	)
	for network := range reader.Networks(maxminddb.IncludeNetworksWithoutData()) {
		if err := network.Err(); err != nil {
			return [2]Table{}, err
		}
		budget--
		if budget == 0 {
			return [2]Table{}, errors.New("its search tree loops")
		}
		if budget%networksPerCollection == 0 {
			runtime.GC()
		}
		if !network.Found() {
			continue
		}
		offset := uint32(network.Offset())
		index, ok := decoded[offset]
		if !ok {
			place, err := decoder.place(network)
			if err != nil {
				return [2]Table{}, fmt.Errorf("the record of %s: %w", network.Prefix(), err)
			}
			index = b.places.index(place)
			decoded[offset] = index
		}
		prefix := network.Prefix()
		inOrder := b.ranges[FamilyOf(prefix.Addr())].Add(ipmap.Covering(prefix, index))
		if !inOrder {
			return [2]Table{}, fmt.Errorf("network %s is out of order", prefix)
		}
	}
	return b.tables(), nil
}

type tableBuilder struct {
	ranges [2]ipmap.Builder
	places placeSet
}

func (b *tableBuilder) tables() [2]Table {
	var tables [2]Table
	places := b.places.all()
	for family := range tables {
		tables[family] = Table{b.ranges[family].Map(), places}
		if tables[family].Ranges.Empty() {
			tables[family].Places = places[:1]
		}
	}
	return tables
}
