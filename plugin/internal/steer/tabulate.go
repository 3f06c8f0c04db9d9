package steer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
	"github.com/geoedge/geoedge/plugin/internal/policy"
)

// maxWorkers bounds the cores that building a table takes from answering queries.
const maxWorkers = 4

// Table decides for every class.
func (p *Plan) Table(health Health) *Table { return p.table(health, nil) }

// With returns the table for another state of health. It keeps the answer maps of query types that the
// change does not touch.
func (t *Table) With(health Health) *Table {
	return t.table(health, slices.DeleteFunc(slices.Clone(t.byType[:]), func(s *answerMap) bool { return s == nil }))
}

func (p *Plan) table(health Health, known []*answerMap) *Table {
	health.mustFit(p.Rules)
	t := &Table{Plan: p, Health: health}
	for qtype := range qtypes {
		v := newView(p.Rules, health, qtype)
		t.best[qtype] = v.best
		if qtype == HTTPS && !p.Rules.HTTPS {
			continue
		}
		i := slices.IndexFunc(known, func(s *answerMap) bool { return p.Rules.agree(&s.view, &v) })
		if i < 0 {
			i, known = len(known), append(known, p.newAnswerMap(health, v))
		}
		t.byType[qtype], t.PolicyErr = known[i], cmp.Or(t.PolicyErr, known[i].policyErr)
	}
	return t
}

// agree reports whether two views give every class the same decision.
func (r *Rules) agree(a, b *view) bool {
	alike := a.qtype == b.qtype || a.qtype != HTTPS && b.qtype != HTTPS && (r.Policy == nil || !r.Policy.Reads.Family)
	return alike && slices.Equal(a.states, b.states)
}

// mapBuilder is an answerMap being filled.
type mapBuilder struct {
	*answerMap
	answerOf []uint32 // by class

	mu      sync.Mutex
	indexes map[string]uint32 // of answers, by their encoding
	key     []byte
}

func (p *Plan) newAnswerMap(health Health, v view) *answerMap {
	s := &answerMap{view: v, answers: make([]Answer, 1), causes: make([]cause, len(p.classes))}
	if !v.answerable() {
		s.ranges = [2]*ipmap.Map{ipmap.Nested(nil), ipmap.Nested(nil)}
		return s
	}
	d := &mapBuilder{answerMap: s, answerOf: make([]uint32, len(p.classes)), indexes: map[string]uint32{}}
	var wg sync.WaitGroup
	for part := range slices.Chunk(p.byPosition, len(p.byPosition)/min(runtime.GOMAXPROCS(0), maxWorkers)+1) {
		wg.Go(func() { d.decide(p, p.Rules.Chooser(health), part) })
	}
	wg.Wait()
	for _, family := range []geo.Family{geo.IPv4, geo.IPv6} {
		places, networks := p.Database.Tables[family].Ranges, p.Rules.router.networks[family]
		wg.Go(func() {
			s.ranges[family] = ipmap.Combine(places, networks, func(place, route uint32) uint32 {
				return d.answerOf[p.classOf(family, place, route)]
			})
		})
	}
	wg.Wait()
	return s
}

func (d *mapBuilder) decide(p *Plan, chooser *Chooser, classes []uint32) {
	for _, class := range classes {
		chooser.rankFrom(p.classes[class])
		d.answerOf[class] = d.record(class, chooser.decide(d.view.qtype))
	}
}

// record stores a class's decision, and returns the index of its answer.
func (d *mapBuilder) record(class uint32, decision Decision) uint32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.causes[class] = cause{decision.Reason, decision.PolicyErr != nil}
	d.policyErr = cmp.Or(d.policyErr, decision.PolicyErr)
	stored := func() Answer { return Answer{slices.Clone(decision.Edges), decision.TTL} }
	if class == unknownClass {
		d.answers[0] = stored()
		return 0
	}
	d.key = binary.AppendUvarint(d.key[:0], uint64(decision.TTL))
	for _, edge := range decision.Edges {
		d.key = binary.AppendUvarint(d.key, uint64(edge))
	}
	index, ok := d.indexes[string(d.key)]
	if !ok {
		index = uint32(len(d.answers))
		d.indexes[string(d.key)], d.answers = index, append(d.answers, stored())
	}
	return index
}

// CheckPolicyCost times the policy on a sample of the classes, and refuses it if a run is oversized, or
// one pass over all of them would take longer than limit.
func (p *Plan) CheckPolicyCost(limit time.Duration) error {
	if p.Rules.Policy == nil {
		return nil
	}
	const samples = 15
	chooser := p.Rules.Chooser(slices.Repeat(Health{{Up, Up}}, len(p.Rules.Edges)))
	// A majority must be slow, so that a busy machine's pauses refuse nothing.
	allowed, slow := limit/time.Duration(len(p.classes)), 0
	for i := range samples {
		chooser.rankFrom(p.classes[i*len(p.classes)/samples])
		start := time.Now()
		err := chooser.decide(A).PolicyErr
		took := time.Since(start)
		if errors.Is(err, policy.ErrOversized) {
			return err
		}
		if took > allowed {
			slow++
		}
		if slow > samples/2 {
			return fmt.Errorf("%s takes %v a run and must run for %d kinds of client at each change of health; the limit is %v for each query type",
				p.Rules.Policy.Name, took.Round(time.Microsecond), len(p.classes), limit)
		}
	}
	return nil
}
