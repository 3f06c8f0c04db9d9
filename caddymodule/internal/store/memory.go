package store

import "container/list"

const (
	// residentOverhead is roughly what an object takes besides its body and header.
	residentOverhead = 768

	// No object takes more than a quarter of the memory, or more than maxResident.
	memoryShare = 4
	maxResident = 16 << 20

	// Once memory is full, only one disk hit in admitEvery displaces something. A
	// popular object soon gets its turn, and a working set too large to fit does
	// not spend its time on copying.
	admitEvery = 256
)

// memory lists the objects whose bodies are in RAM, in the order of a clock.
type memory struct {
	ring     list.List
	bytes    int64
	refusals int
}

func (o *Object) memoryCost() int64 { return o.Meta().Size + o.bodyAt + residentOverhead }

func (m *memory) drop(o *Object) {
	if o.resident != nil {
		m.ring.Remove(o.resident)
		m.bytes -= o.memoryCost()
		o.resident = nil
		o.inMemory.Store(false)
	}
}

// askForMemory returns chorePromote if it is an object's turn to move there. It goes by the disk
// that the object takes, which is a little more than its cost in memory.
func (s *Store) askForMemory(e *entry) chore {
	m := &s.memory
	if e.uses < 2 || e.size-2*blockSize > s.limits.Memory/memoryShare {
		return noChore
	}
	if m.bytes+e.size <= s.limits.Memory {
		return chorePromote
	}
	m.refusals = (m.refusals + 1) % admitEvery
	if m.refusals == 0 {
		return chorePromote
	}
	return noChore
}

// admit takes the room in memory for an object, if it can be had.
func (s *Store) admit(o *Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	cost := o.memoryCost()
	if o.InMemory() || cost > s.limits.Memory/memoryShare {
		return false
	}
	fits := s.makeMemoryRoom(cost)
	if fits {
		s.memory.bytes += cost
	}
	return fits
}

// makeMemoryRoom passes over objects in use, since dropping them frees nothing.
func (s *Store) makeMemoryRoom(cost int64) bool {
	m := &s.memory
	for turns := m.ring.Len() * (maxUses + 1); turns > 0 && m.bytes+cost > s.limits.Memory; turns-- {
		oldest := m.ring.Front()
		if oldest == nil {
			break
		}
		o, _ := oldest.Value.(*Object)
		m.ring.MoveToBack(oldest)
		if o.heat > 0 {
			o.heat--
		} else {
			s.dropIfUnused(o)
		}
	}
	return m.bytes+cost <= s.limits.Memory
}

// promote reads an object into memory, if that admits it.
func (o *Object) promote() {
	s := o.store
	if !o.Complete() || o.Meta().Size > maxResident {
		return
	}
	underWay := o.promoting.Swap(true)
	if underWay {
		return
	}
	defer o.promoting.Store(false)
	admitted := s.admit(o)
	if !admitted {
		return
	}
	body := make([]byte, o.Meta().Size)
	err := o.readParts(body, 0)
	s.mu.Lock()
	if err == nil {
		o.body.Store(&body)
		o.resident = s.memory.ring.PushBack(o)
		o.inMemory.Store(true)
	} else {
		s.memory.bytes -= o.memoryCost()
	}
	s.mu.Unlock()
	if err != nil {
		_ = o.readFailed(err) // the request finds out when it reads
	}
}
