package corefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// maxMeasureInterval lets a report fail once within the minute that edges remember.
const maxMeasureInterval = 25 * time.Second

func (p *blockParser) measure(args []string) error {
	m := &config.Measure{}
	switch mode := strings.ToLower(args[0]); {
	case mode == "off" && len(args) == 1:
		return nil
	case mode == "steer":
		m.Steer = true
	case mode != "observe":
		return fmt.Errorf(`%q is not a mode; write "measure observe [FILE]", "measure steer [FILE]" or "measure off"`, strings.Join(args, " "))
	}
	p.block.Measure = m
	if len(args) == 1 {
		return nil
	}
	m.File = p.path(args[1])
	if info, err := os.Stat(m.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one such as /var/lib/geoedge-coredns/measure.json", m.File)
	}
	if info, err := os.Stat(filepath.Dir(m.File)); err != nil || !info.IsDir() {
		return fmt.Errorf("%s cannot be written, because there is no folder %s", m.File, filepath.Dir(m.File))
	}
	return nil
}

// finishMeasure runs after finishReports.
func (p *blockParser) finishMeasure() error {
	b, at := p.block, p.seen["measure"]
	switch {
	case b.Measure == nil:
		return nil
	case b.Reports == nil:
		return at.Wrap(errors.New(`measure needs "reports FILE", since the round trips come in the edges' reports`))
	case p.check.Interval > maxMeasureInterval:
		log.Warningf("%s: measure misses connections with a health_interval over %v, since edges remember them for a minute", at, maxMeasureInterval)
	}
	routesAll := slices.ContainsFunc(p.steering.Routes, func(r steer.Route) bool { return r.Kind == steer.Rest })
	if b.Measure.Steer && (routesAll || p.steering.Policy != nil) {
		log.Warningf(`%s: measure steer changes no answer that a policy or a route gives, and with a policy or "route rest" that is all of them`, at)
	}
	b.Reports.Connections, b.Measure.At = true, at
	return nil
}

// checkMeasureFiles refuses a file that two blocks would write.
func checkMeasureFiles(blocks []*config.Block) error {
	first := map[string]config.Position{}
	for _, b := range blocks {
		if m := b.Measure; m != nil && m.File != "" {
			if at, taken := first[m.File]; taken {
				return m.At.Wrap(fmt.Errorf("measure: %s is already given at %s; each block needs a file of its own", m.File, at))
			}
			first[m.File] = m.At
		}
	}
	return nil
}
