package instance

import (
	"errors"
	"reflect"
	"testing"

	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

func TestAPeerHasConfirmedOnlyIfItHasForEveryHandler(t *testing.T) {
	failure := errors.New("the disk is full")
	var got Purged
	got.add(Purged{peers.Receipt{Confirmed: []peers.Address{"b", "c"}, Queued: []peers.Address{"a"}}, failure})
	got.add(Purged{peers.Receipt{Confirmed: []peers.Address{"a", "c"}, Queued: []peers.Address{"b"}, Unlisted: []string{"d"}}, nil})
	want := Purged{peers.Receipt{Confirmed: []peers.Address{"c"}, Queued: []peers.Address{"a", "b"}, Unlisted: []string{"d"}}, failure}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
