package deploy

import (
	"archive/tar"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

//go:embed change.sh
var changeScript string

// The stages of change.sh, and those that session.sh adds.
const (
	stageNone      = "none"
	stageDraining  = "draining"
	stageWaiting   = "waiting" // for the verdict
	stageKept      = "kept"
	stageUndone    = "undone"
	stageStuck     = "stuck"
	stageAbandoned = "abandoned" // by a reboot
)

// apply makes one change. The server undoes it unless it is told that all is well.
func (r *run) apply(c *change) error {
	m := c.machine
	ttl := m.live.longestTTL()
	if c.service == coredns && m.runs(coredns) {
		if err := errors.Join(m.blame(r.spareNameserver(c)), r.outlast(ttl)); err != nil {
			return err
		}
	}
	if c.action == restart || c.action == stop {
		r.awaitProbes()
	}
	if err := r.attempt(c); err != nil {
		return m.blame(err)
	}
	if c.service == caddy && (c.action == start || c.action == restart) {
		r.edgeCame = time.Now()
	}
	wasRunning := m.runs(c.service)
	c.note()
	if c.service == coredns && wasRunning {
		return r.outlast(ttl)
	}
	return nil
}

func (r *run) attempt(c *change) error {
	m, before := c.machine, r.standings(c)
	least, most := r.drainTimes(c, before)
	if _, err := m.call("begin", string(c.service), c.pack(least, most)); err != nil {
		return err
	}
	var fault error
	stage, log, err := r.follow(m, func() error {
		verdict := "keep"
		if fault = r.awaitHealth(c, before); fault != nil {
			verdict = "undo"
		}
		_, err := m.call("verdict", verdict, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w. Unless it has been told that its change works, it goes back by itself", err)
	}
	if fault == nil {
		fault = fmt.Errorf("the %s did not %s", c.service.role(), c.action)
	}
	if log != "" {
		log = "\n" + indent(log)
	}
	switch stage {
	case stageKept:
		return nil
	case stageUndone:
		return fmt.Errorf("%w, so the server went back to its former files and program%s", fault, log)
	}
	return fmt.Errorf("%w, and does not run with its former files and program either; see `journalctl -u %s` there%s", fault, c.service, log)
}

// follow waits for the end of a machine's change. It calls judge once, if the change asks for a verdict.
func (r *run) follow(m *machine, judge func() error) (stage, log string, err error) {
	for seen := "begun"; ; seen = stage {
		progress, err := m.call("progress", seen, nil)
		if err != nil {
			return "", "", err
		}
		stage, log, _ = strings.Cut(progress, "\n")
		switch {
		case stage == stageNone || stage == stageAbandoned:
			return stage, log, nil
		case slices.Contains([]string{stageKept, stageUndone, stageStuck}, stage):
			_, err = m.call("finish", "", nil)
			return stage, log, err
		case stage == seen:
		case stage == stageDraining:
			r.say("    It is drained, and waits for its viewers to leave.")
		case stage == stageWaiting:
			if err := judge(); err != nil {
				return "", "", err
			}
		}
	}
}

// settle sees a change to its end that an earlier run left behind.
func (r *run) settle(m *machine) error {
	leave := func() error { return nil } // Its session has ended, so it goes back.
	stage, _, err := r.follow(m, leave)
	if stage == stageAbandoned && r.DryRun {
		return errors.New("it was rebooted in the middle of a change, which `geoedge deploy` will first undo")
	} else if stage == stageAbandoned {
		if _, err = m.call("resume", "", nil); err == nil {
			stage, _, err = r.follow(m, leave)
		}
	}
	if stage == stageUndone {
		r.say("    It has undone a change that an earlier run did not finish.")
	}
	return err
}

// drainTimes says how long an edge drains before a restart. While systemd holds its sockets, new
// viewers only wait a moment, so it is enough that no download is under way. Otherwise, or if it
// must then get a certificate, it waits until DNS sends no one there.
func (r *run) drainTimes(c *change, before map[string]standing) (least, most time.Duration) {
	if c.service != caddy || c.action != restart {
		return 0, 0
	}
	most = min(r.answersLast()+r.probesNotice(), longestWait)
	hasViewers := false
	for _, s := range before {
		hasViewers = hasViewers || s.trusted
	}
	others := r.where(func(m *machine) bool { return m != c.machine && m.Edge && m.runs(caddy) })
	if hasViewers && len(others) > 0 && (c.altersLines(caLine) || !c.machine.live.units[caddy].holdsSockets) {
		return most, most
	}
	return 0, most
}

// pack returns the folder that change.sh works in.
func (c *change) pack(least, most time.Duration) []byte {
	var installs, removals strings.Builder
	files := []render.File{
		{Path: "change.sh", Content: changeScript},
		{Path: "plan", Content: fmt.Sprintln(c.service, c.action, int(least.Seconds()), int(most.Seconds()))},
	}
	if c.program != nil {
		fmt.Fprintf(&installs, "755 root program /%s\n", c.service.program())
	}
	for i, file := range c.files {
		source := fmt.Sprint("file", i)
		fmt.Fprintf(&installs, "%o %s %s /%s\n", file.Mode, file.Owner, source, file.Path)
		files = append(files, render.File{Path: source, Content: file.Content})
	}
	for _, path := range c.removed {
		fmt.Fprintf(&removals, "/%s\n", path)
	}
	return archive(append(files, render.File{Path: "installs", Content: installs.String()}, render.File{Path: "removals", Content: removals.String()}))
}

func archive(files []render.File) []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, file := range files { // Writing to memory does not fail.
		_ = writer.WriteHeader(&tar.Header{Name: file.Path, Mode: 0o600, Size: int64(len(file.Content))})
		_, _ = writer.Write([]byte(file.Content))
	}
	_ = writer.Close()
	return packed.Bytes()
}

// note brings what is known of the machine up to date with a change that it has kept.
func (c *change) note() {
	l := c.machine.live
	for _, file := range c.files {
		l.files[file.Path] = file
	}
	for _, path := range c.removed {
		delete(l.files, path)
	}
	if c.program != nil {
		l.programs[c.service] = c.program.digest
	}
	running := c.action != stop
	l.units[c.service] = unit{active: running, enabled: running, holdsSockets: running}
}
