package store

// index lists the stored files and chooses which to evict, by S3-FIFO: a new
// object waits in a small queue and moves to the main one only if it is asked for
// again, so one pass over many objects displaces nothing popular. An object that
// returns soon after leaving the small queue goes straight to the main one. Only
// visits count as asking, since one visit may take several requests.
//
// Entries hold no pointers, so the garbage collector never walks them.
type index struct {
	slots  map[id]slot
	pages  []*[pageLen]entry // in pages, so that growing copies nothing
	length slot              // of the entries; the first two are the heads of the queues' rings
	free   []slot
	bytes  [2]int64 // by queue
	ghosts ghosts

	proven   int64 // the bytes of the entries that are, in either queue
	arriving int64 // reserved for the small queue, and not yet in bytes
}

type slot int32

const (
	smallQueue slot = iota
	mainQueue

	smallShare = 10 // the small queue gets a tenth of the bytes
	maxUses    = 3
	pageLen    = 1024
)

type entry struct {
	id         id
	size       int64  // charged against max_size; zero in a free slot
	used       uint32 // Unix time of the last request
	touched    uint32 // the time of use that the file's mtime records
	prev, next slot
	queue      slot
	uses       uint8
	unvisited  bool // it was stored for a glance, so its first visit is still to come
	marked     bool // the file's mtime records that it is proven
}

// proven reports whether the object is past probation, or will be when its turn comes.
func (e *entry) proven() bool { return e.queue == mainQueue || e.uses > 0 }

func (x *index) recordVisit(e *entry) {
	if e.unvisited {
		e.unvisited = false
		return
	}
	if !e.proven() {
		x.proven += e.size
	}
	e.uses = min(e.uses+1, maxUses)
}

func (x *index) count(e *entry, bytes int64) {
	x.bytes[e.queue] += bytes
	if e.proven() {
		x.proven += bytes
	}
}

func newIndex() *index {
	heads := &[pageLen]entry{{prev: smallQueue, next: smallQueue}, {prev: mainQueue, next: mainQueue}}
	return &index{slots: map[id]slot{}, pages: []*[pageLen]entry{heads}, length: 2}
}

func (x *index) at(s slot) *entry { return &x.pages[s/pageLen][s%pageLen] }

// get returns n's entry, or nil.
func (x *index) get(n id) *entry {
	if s, ok := x.slots[n]; ok {
		return x.at(s)
	}
	return nil
}

// queueFor says where a new object starts.
func (x *index) queueFor(n id) slot {
	if x.ghosts.has(n) {
		return mainQueue
	}
	return smallQueue
}

func (x *index) add(e entry) {
	s := x.freeSlot()
	*x.at(s) = e
	x.slots[e.id] = s
	x.link(s, e.queue)
}

func (x *index) freeSlot() slot {
	if last := len(x.free) - 1; last >= 0 {
		s := x.free[last]
		x.free = x.free[:last]
		return s
	}
	if x.length%pageLen == 0 {
		x.pages = append(x.pages, new([pageLen]entry))
	}
	x.length++
	return x.length - 1
}

func (x *index) remove(n id) {
	s := x.slots[n]
	x.unlink(s)
	*x.at(s) = entry{}
	x.free = append(x.free, s)
	delete(x.slots, n)
}

func (x *index) resize(n id, size int64) {
	e := x.get(n)
	x.count(e, size-e.size)
	e.size = size
}

// link puts s at the young end of a queue.
func (x *index) link(s, queue slot) {
	e, head := x.at(s), x.at(queue)
	e.queue, e.prev, e.next = queue, head.prev, queue
	x.at(head.prev).next = s
	head.prev = s
	x.count(e, e.size)
}

func (x *index) unlink(s slot) {
	e := x.at(s)
	x.at(e.prev).next = e.next
	x.at(e.next).prev = e.prev
	x.count(e, -e.size)
}

func (x *index) requeue(s, queue slot) {
	x.unlink(s)
	x.link(s, queue)
}

// smallIsFull reports whether the small queue would have its share with so many more bytes.
func (x *index) smallIsFull(more int64) bool {
	small := x.bytes[smallQueue] + x.arriving + more
	return small*smallShare >= small+x.bytes[mainQueue]
}

// victim chooses the next object to evict, among those that are not busy. It is
// moved to the young end, so that a concurrent caller gets another. For the sake of
// bytes on probation, the main queue gives up only the small one's share.
func (x *index) victim(busy func(id) bool, probation int64) (id, bool) {
	if x.smallIsFull(probation) {
		n, ok := x.victimIn(smallQueue, busy)
		if ok || probation > 0 && x.smallIsFull(probation) {
			return n, ok
		}
	}
	for _, queue := range [...]slot{mainQueue, smallQueue, mainQueue} {
		n, ok := x.victimIn(queue, busy)
		if ok {
			return n, true
		}
	}
	return id{}, false
}

func (x *index) victimIn(queue slot, busy func(id) bool) (id, bool) {
	firstBusy := queue
	for s := x.at(queue).next; s != queue && s != firstBusy; s = x.at(queue).next {
		e := x.at(s)
		switch {
		case e.uses > 0:
			x.requeue(s, mainQueue)
			e.uses--
			if queue == mainQueue {
				firstBusy = queue // another round will reach it with fewer uses
			}
		case busy(e.id):
			x.requeue(s, queue)
			if firstBusy == queue {
				firstBusy = s
			}
		default:
			x.requeue(s, queue)
			if queue == smallQueue && !e.unvisited {
				x.ghosts.add(e.id, len(x.slots))
			}
			return e.id, true
		}
	}
	return id{}, false
}

// ghosts remembers the latest names that it was given, in two generations.
type ghosts struct{ young, old map[uint64]struct{} }

func (g *ghosts) add(n id, limit int) {
	if g.young == nil || len(g.young) > limit/2 {
		g.old, g.young = g.young, map[uint64]struct{}{}
	}
	g.young[n.path^n.rest] = struct{}{}
}

func (g *ghosts) forget(n id) {
	delete(g.young, n.path^n.rest)
	delete(g.old, n.path^n.rest)
}

func (g *ghosts) has(n id) bool {
	_, young := g.young[n.path^n.rest]
	_, old := g.old[n.path^n.rest]
	return young || old
}
