package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/renameio/v2"
)

const (
	waitsFile    = "waits.json"
	waitsVersion = 1
)

// waits remembers the former DNS host's records from one check to the next. Once a record has left the
// parent, DNS no longer tells for how long resolvers keep it.
type waits struct {
	Version int               `json:"version"`
	Records map[string]expiry `json:"records"` // by "NAME TYPE"

	path    string // empty if nothing is kept
	changed bool
}

// expiry is the zero value for a record that no check has seen.
type expiry struct {
	Seconds int       `json:"ttl"`
	Gone    time.Time `json:"gone,omitzero"` // when a check first missed it
}

func (e expiry) ttl() time.Duration { return time.Duration(e.Seconds) * time.Second }

// left is how long a resolver may still have the record.
func (e expiry) left(now time.Time) time.Duration {
	if e.Gone.IsZero() {
		return e.ttl()
	}
	return max(0, e.Gone.Add(e.ttl()).Sub(now))
}

func (r *run) loadWaits() (*waits, error) {
	w := &waits{Version: waitsVersion, Records: map[string]expiry{}}
	if r.Secrets == nil {
		return w, nil
	}
	w.path = r.Secrets.Path(waitsFile)
	content, err := os.ReadFile(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return w, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(content, w) != nil || w.Version != waitsVersion || w.Records == nil {
		return nil, fmt.Errorf("%s is damaged, or of a later release; remove it, and wait two days if you have just changed a DS or NS record", w.path)
	}
	return w, nil
}

// observe takes the TTL with which the parent has a former record, or 0 if it has none.
func (w *waits) observe(record string, ttl time.Duration, now time.Time) expiry {
	e := w.Records[record]
	switch {
	case ttl > 0:
		e = expiry{Seconds: int(ttl.Seconds())}
	case e.Seconds > 0 && e.Gone.IsZero():
		e.Gone = now
	}
	if e != w.Records[record] {
		w.Records[record], w.changed = e, true
	}
	return e
}

func (w *waits) save() error {
	if !w.changed || w.path == "" {
		return nil
	}
	content, err := json.MarshalIndent(w, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(w.path, append(content, '\n'), 0o600)
}
