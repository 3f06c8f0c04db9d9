package store

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
)

// PieceSize is the least that ReadPieces reads.
const PieceSize = 4 << 10

// Pieces lets one reader take a part in small pieces without holding all of it, and still
// get only checked bytes. The zero value is ready for use.
type Pieces struct {
	end  int64 // of the part that sums describes
	sums [PartSize / PieceSize]uint32
}

// Whole parts are held only while they are checked, and only so many at once.
var (
	scratchParts = sync.Pool{New: func() any { return new([PartSize]byte) }}
	scratchTurns = make(chan struct{}, 64)
)

// ReadPieces is Read for a buffer whose length is any multiple of PieceSize.
func (o *Object) ReadPieces(at int64, buf []byte, known *Pieces) ([]byte, error) {
	if len(buf) >= PartSize {
		return o.Read(at, (*[PartSize]byte)(buf))
	}
	part, start := at/PartSize*PartSize, at/PieceSize*PieceSize
	data := buf[:max(0, min(int64(len(buf)), part+o.partLen(part)-start))]
	var err error
	if known.end != part+PartSize || o.Body() != nil {
		err = o.learnPieces(part, known, data, start)
	} else {
		err = o.readKnownPieces(known, data, start)
	}
	if err != nil {
		return nil, o.readFailed(err)
	}
	return data[min(at-start, int64(len(data))):], nil
}

func (o *Object) readKnownPieces(known *Pieces, data []byte, start int64) error {
	if err := o.readAt(data, start); err != nil {
		return err
	}
	if !known.match(data, start%PartSize) {
		return fmt.Errorf("%w: part %d has changed", ErrDamaged, start/PartSize)
	}
	return nil
}

// learnPieces checks a part, and fills data from start on.
func (o *Object) learnPieces(part int64, known *Pieces, data []byte, start int64) error {
	if body := o.Body(); body != nil {
		copy(data, body[start:])
		return nil
	}
	scratchTurns <- struct{}{}
	defer func() { <-scratchTurns }()
	scratch, _ := scratchParts.Get().(*[PartSize]byte)
	defer scratchParts.Put(scratch)
	whole := scratch[:o.partLen(part)]
	if err := o.readParts(whole, part); err != nil {
		return err
	}
	copy(data, whole[start-part:])
	known.end = part + PartSize
	for i := 0; i*PieceSize < len(whole); i++ {
		known.sums[i] = crc32.Checksum(whole[i*PieceSize:min(len(whole), (i+1)*PieceSize)], castagnoli)
	}
	return nil
}

func (p *Pieces) match(data []byte, offset int64) bool {
	i := offset / PieceSize
	for piece := range slices.Chunk(data, PieceSize) {
		if crc32.Checksum(piece, castagnoli) != p.sums[i] {
			return false
		}
		i++
	}
	return true
}
