package main

import (
	"fmt"
	"sync/atomic"

	"github.com/geoedge/geoedge/test/rig"
)

// tally counts how requests ended.
type tally struct {
	right, stale, duringFailover, uncachedWithoutOrigin atomic.Int64
	confirmedPurges, queuedPurges, cutByPurge           atomic.Int64
	orphanedPurges                                      atomic.Int64 // their holder died before their peer returned
}

func (t *tally) String() string {
	return fmt.Sprintf("%d right (%d of them stale copies), %d failed within the failover window, "+
		"%d uncached while the origin failed; %d purges confirmed, %d queued, %d outlived their holder, %d transfers cut by them",
		t.right.Load(), t.stale.Load(), t.duringFailover.Load(), t.uncachedWithoutOrigin.Load(),
		t.confirmedPurges.Load(), t.queuedPurges.Load(), t.orphanedPurges.Load(), t.cutByPurge.Load())
}

// checkExercised fails a run whose load never met the faults.
func (t *tally) checkExercised(test rig.T) {
	if t.right.Load() == 0 || t.duringFailover.Load() == 0 || t.confirmedPurges.Load() == 0 || t.queuedPurges.Load() == 0 ||
		t.orphanedPurges.Load() == 0 {
		test.Fatalf("the load did not meet every fault: %v", t)
	}
}
