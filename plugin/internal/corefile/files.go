package corefile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/policy"
)

// Limits of one block.
const (
	maxDatabases = 8
	maxGeofeeds  = 100
)

func (p *blockParser) path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	path := filepath.Join(p.root, name)
	if path == geo.Builtin {
		return "./" + path
	}
	return path
}

// checkQuotes refuses a list of files that is really one path.
func (p *blockParser) checkQuotes(args []string) error {
	if joined := strings.Join(args, " "); len(args) > 1 {
		if _, err := os.Stat(p.path(joined)); err == nil {
			return fmt.Errorf("the path %q has spaces; put quotes around it", joined)
		}
	}
	return nil
}

func (p *blockParser) geofeed(args []string) error {
	if err := p.checkQuotes(args); err != nil {
		return err
	}
	b := p.block
	for _, arg := range args {
		if strings.Contains(arg, "://") {
			return fmt.Errorf("%q is a URL; download it, and name the file", arg)
		}
		if name := p.path(arg); !slices.Contains(b.Geofeeds, name) {
			b.Geofeeds, b.GeofeedsAt = append(b.Geofeeds, name), append(b.GeofeedsAt, p.at)
		}
		if len(b.Geofeeds) > maxGeofeeds {
			return fmt.Errorf("%q is past the limit of %d files in a block", arg, maxGeofeeds)
		}
	}
	return nil
}

func (p *blockParser) database(args []string) error {
	if err := p.checkQuotes(args); err != nil {
		return err
	}
	files := &p.block.Databases
	for _, arg := range args {
		name := geo.Builtin
		if !strings.EqualFold(arg, geo.Builtin) {
			name = p.path(arg)
		}
		if !slices.Contains(*files, name) {
			*files, p.block.DatabasesAt = append(*files, name), append(p.block.DatabasesAt, p.at)
		}
	}
	if len(*files) > maxDatabases {
		return fmt.Errorf("%d files are past the limit of %d in a block", len(*files), maxDatabases)
	}
	return nil
}

// readFile reads a regular file of at most limit bytes.
func (p *blockParser) readFile(name string, limit int64) ([]byte, error) {
	path := p.path(name)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return os.ReadFile(path)
}

func (p *blockParser) policy(args []string) error {
	content, err := p.readFile(args[0], policy.MaxSize)
	if err != nil {
		return err
	}
	p.block.PolicyAt = p.at
	p.steering.Policy, err = policy.Compile(p.path(args[0]), content)
	return err
}
