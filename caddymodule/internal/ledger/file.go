package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Every release must read testdata/v1.json.
const version = 1

// stored is the file. It needs no sync: an older one, or none, only leaves more in doubt.
type stored struct {
	Version int               `json:"version"`
	Floor   time.Time         `json:"trusted_since"`
	Have    map[string]uint64 `json:"received"` // by history
}

// Open reads the ledger at path. Each history in it raises a doubt until its edge answers.
// A file that cannot be read puts every copy in doubt.
func Open(path string) *Ledger {
	l := &Ledger{path: path, accounts: map[string]*account{}, peers: map[string]*peer{}}
	content, err := os.ReadFile(path)
	l.change(func(now time.Time) {
		var file stored
		if errors.Is(err, fs.ErrNotExist) {
			file = stored{}
		} else if json.Unmarshal(content, &file) != nil || file.Version != version {
			file = stored{Floor: now}
		}
		l.opened, l.floor, l.saved = now, file.Floor, content
		for history, have := range file.Have {
			// The process before this one may just have given a lease.
			l.accounts[history] = &account{have: have, announced: have, latest: have, expires: now, granted: time.Now().Add(Lease)}
		}
	})
	return l
}

// Save writes the ledger if it has changed. An edge that never had a peer has no file.
func (l *Ledger) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	file := l.snapshot()
	content, err := json.Marshal(file)
	if err != nil || bytes.Equal(content, l.saved) || file.Floor.IsZero() && len(file.Have) == 0 {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(l.path, content, 0o600); err != nil {
		return err
	}
	l.saved = content
	return nil
}

func (l *Ledger) snapshot() stored {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := stored{Version: version, Floor: l.floor.UTC(), Have: map[string]uint64{}}
	for history, a := range l.accounts {
		if !a.expires.IsZero() {
			file.Have[history] = a.have
		}
	}
	return file
}
