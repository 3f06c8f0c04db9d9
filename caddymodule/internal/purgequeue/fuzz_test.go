package purgequeue

import (
	"bytes"
	"testing"
)

func FuzzRecord(f *testing.F) {
	for i, purge := range fixture {
		e := Purge{purge, Seq(i + 1)}
		f.Add(seqKey(e.Seq), e.value(), uint64(i), purge.Prefix)
	}
	f.Fuzz(func(t *testing.T, key, value []byte, n uint64, prefix bool) {
		if e, err := decode(key, value); err == nil {
			if !bytes.Equal(seqKey(e.Seq), key) || e.Path != string(value[1:len(value)-4]) {
				t.Fatalf("%x: %x was read as %+v", key, value, e)
			}
		}

		want := Purge{Target{Path: string(value), Prefix: prefix}, n}
		record := append(seqKey(want.Seq), want.value()...)
		if got, err := decode(record[:seqSize], record[seqSize:]); got != want || err != nil {
			t.Fatalf("%+v came back as %+v, %v", want, got, err)
		}
		record[n/8%uint64(len(record))] ^= 1 << (n % 8)
		if got, err := decode(record[:seqSize], record[seqSize:]); err == nil {
			t.Fatalf("with a bit flipped, %+v was read as %+v", want, got)
		}
	})
}
