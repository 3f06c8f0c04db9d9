package overload_test

import (
	"testing"

	"github.com/geoedge/geoedge/test/rig/storm"
)

func TestSlowViewersDoNotHoldUpAStop(t *testing.T) {
	s := storm.Start(t, storm.Options{Batch: true})
	for _, kind := range []storm.Kind{storm.Public, storm.Private} {
		path := func() string { return s.Path(kind, 32*mib) }
		s.StallHTTP1(1, path)
		s.StallHTTP2(1, path)
	}
	s.Stop()
	s.WaitLog("server graceful shutdown 4s timeout")
	if code := s.ExitCode(); code != 0 {
		t.Errorf("the edge exited with %d", code)
	}
}
