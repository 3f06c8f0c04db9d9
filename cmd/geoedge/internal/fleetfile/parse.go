package fleetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads and checks a file.
func Load(path string) (*Fleet, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; `geoedge init` writes one", path)
	} else if err != nil {
		return nil, err
	}
	fleet, err := parse(content, filepath.Dir(path))
	if _, elsewhere := errors.AsType[recordsError](err); elsewhere {
		return nil, err
	}
	if _, hasLine := errors.AsType[lineError](err); hasLine {
		return nil, fmt.Errorf("%s:%w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fleet, nil
}

type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

func parse(content []byte, dir string) (*Fleet, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf(`%w; save it as UTF-8, use plain spaces rather than tabs or no-break spaces, `+
				`put "quotes" around IPv6 addresses and values that begin with *, put a | before further lines, `+
				"and leave out a web page's ``` lines", err)
		}
		if node := document.Content[0]; !isEmpty(node) {
			if root != nil {
				return nil, errorAt(node.Line, "a second document begins after ---; a file holds one fleet")
			}
			root = node
		}
	}
	if root == nil {
		return nil, errors.New("the file is empty; remove it, and `geoedge init` writes one to start from")
	}
	markFolded(root, sourceLines(content))
	f, short := &Fleet{dir: dir}, Site{line: root.Line}
	keys := f.siteKeys(&short)
	maps.Copy(keys, f.keys())
	if err := readKeys(root, keys); err != nil {
		return nil, err
	}
	if err := f.takeShortForm(short); err != nil {
		return nil, err
	}
	return f, f.check()
}

// reader takes the value of one key.
type reader func(*yaml.Node) error

func (f *Fleet) keys() map[string]reader {
	return map[string]reader{
		"sites":       f.readSites,
		"zones":       f.readZones,
		"http3":       one(&f.HTTP3, parseBool),
		"email":       one(&f.Email, parseEmail),
		"acme_ca":     one(&f.ACMECA, parseCA),
		"notify":      one(&f.Notify, f.parseWebhook),
		"servers":     f.readServers,
		"geoedge":     lines(&f.Geoedge),
		"media_cache": lines(&f.MediaCache),
	}
}

func (s *Server) keys() map[string]reader {
	return map[string]reader{
		"id":            one(&s.ID, parseID),
		"at":            s.readPlace,
		"addresses":     several(&s.Addresses, parseAddress),
		"bind":          several(&s.Bind, parseAddress),
		"nameserver":    one(&s.Nameserver, ParseHost),
		"ssh":           one(&s.SSH, parseDestination),
		"edge":          one(&s.Edge, parseBool),
		"shield":        one(&s.Shield, parseBool),
		"max_size":      one(&s.MaxSize, parseSize),
		"traffic_limit": one(&s.TrafficLimit, parseTrafficLimit),
		"origin_limit":  one(&s.OriginLimit, parseCeiling),
		"client_limit":  one(&s.ClientLimit, parseCeiling),
	}
}

// readKeys reads a mapping. A key without a value counts as left out.
func readKeys(mapping *yaml.Node, readers map[string]reader) error {
	known := strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
	if mapping = resolve(mapping); mapping.Kind != yaml.MappingNode {
		return errorAt(mapping.Line, "expected `key: value`, with a space after the colon; the keys here are %s", known)
	}
	// Decoding refuses a repeated key, and follows merges (<<).
	var values map[string]yaml.Node
	if err := mapping.Decode(&values); err != nil {
		return errorAt(mapping.Line, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	lineOf := map[string]int{}
	for key, value := range values {
		lineOf[key] = value.Line
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		lineOf[pair[0].Value] = pair[0].Line
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if readers[key] == nil && mapping.Style == yaml.FlowStyle && isEmpty(&value) {
			return errorAt(lineOf[key], `%+q stands alone; within { }, put quotes around a value that has a comma, as in at: "Portland, US"`, key)
		} else if readers[key] == nil {
			return errorAt(lineOf[key], "unknown key %+q; the keys here are %s", key, known)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if value := values[key]; !isEmpty(resolve(&value)) {
			err := readers[key](resolve(&value))
			if _, hasLine := errors.AsType[lineError](err); hasLine {
				return err
			} else if err != nil {
				return errorAt(lineOf[key], "%s: %w", key, err)
			}
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && (node.Tag == "!!null" || strings.TrimSpace(node.Value) == "")
}

// one reads a single value as it was typed, so that `id: no` and `id: 010` stay text.
func one[T any](target *T, parse func(string) (T, error)) reader {
	return func(node *yaml.Node) (err error) {
		if node.Kind != yaml.ScalarNode {
			return errors.New("expected a single value, not a list or further keys")
		}
		*target, err = parse(strings.TrimSpace(node.Value))
		return err
	}
}

// items returns the texts of a list, or of a single value.
func items(node *yaml.Node) ([]string, error) {
	nodes := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		nodes = node.Content
	}
	var texts []string
	for _, item := range nodes {
		if item = resolve(item); item.Kind != yaml.ScalarNode {
			return nil, errors.New(`expected a value or a list of values; put "quotes" around one that ends in a colon`)
		}
		texts = append(texts, item.Value)
	}
	return texts, nil
}

// several reads a list, whose brackets may be left out.
func several[T comparable](target *[]T, parse func(string) (T, error)) reader {
	return func(node *yaml.Node) error {
		texts, err := items(node)
		if err != nil {
			return err
		}
		for text := range strings.SplitSeq(strings.Join(texts, ","), ",") {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			value, err := parse(text)
			if err != nil {
				return err
			}
			if !slices.Contains(*target, value) {
				*target = append(*target, value)
			}
		}
		return nil
	}
}

func (s *Server) readPlace(node *yaml.Node) error {
	texts, err := items(node)
	if err == nil {
		s.At, err = parsePlace(strings.Join(texts, ", "))
	}
	return err
}

// readList reads a list of mappings, which usually begin with firstKey.
func readList(list *yaml.Node, firstKey string, limit int, read reader) error {
	if list.Kind != yaml.SequenceNode {
		return fmt.Errorf("expected a list, in which each entry begins with `- %s:`", firstKey)
	}
	if len(list.Content) > limit {
		return fmt.Errorf("%d are past the limit of %d", len(list.Content), limit)
	}
	for _, node := range list.Content {
		if err := read(node); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) readServers(list *yaml.Node) error {
	const maxServers = 500 // the edges of a geoedge block
	return readList(list, "id", maxServers, func(node *yaml.Node) error {
		s := Server{Edge: true, line: node.Line}
		err := readKeys(node, s.keys())
		if len(s.Bind) == 0 {
			s.Bind = s.Addresses
		}
		f.Servers = append(f.Servers, s)
		return err
	})
}
