package purgequeue

import "sort"

// lane is one peer's purges.
type lane struct {
	purges []Purge // oldest first; never overwritten, so a snapshot may share them
	bytes  int
}

func (l lane) with(purges []Purge) lane {
	return lane{append(l.purges, purges...), l.bytes + pathBytes(purges)}
}

func (l lane) after(seq Seq) lane {
	n := sort.Search(len(l.purges), func(i int) bool { return l.purges[i].Seq > seq })
	return lane{l.purges[n:], l.bytes - pathBytes(l.purges[:n])}
}

func (l lane) overflows() bool { return len(l.purges) > MaxPurges || l.bytes > MaxBytes }

func pathBytes(purges []Purge) (bytes int) {
	for _, p := range purges {
		bytes += len(p.Path)
	}
	return bytes
}
