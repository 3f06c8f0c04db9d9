package fleetfile

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	quotedText = regexp.MustCompile("\"(\\\\.|[^\"\\\\])*\"|`[^`]*`")
	yamlBreak  = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	yamlQuoted = regexp.MustCompile(`^[^"']*("(\\.|[^"\\])*"|'([^']|'')*'([^']|$))`)
)

// lines reads a block of text, or a list of lines.
func lines(target *[]string) reader {
	return func(node *yaml.Node) error {
		err := linesAndBlanks(target)(node)
		*target = slices.DeleteFunc(*target, func(line string) bool { return line == "" })
		return err
	}
}

// linesAndBlanks keeps the empty lines, which may be part of a heredoc.
func linesAndBlanks(target *[]string) reader {
	return func(node *yaml.Node) error {
		texts, err := items(node)
		if err != nil || isFolded(node) || slices.ContainsFunc(node.Content, isFolded) {
			return errors.New("expected | after the colon, and the lines indented below it; without the |, YAML joins them into one")
		}
		*target, err = parseLines(strings.Join(texts, "\n"))
		return err
	}
}

func isFolded(node *yaml.Node) bool { return resolve(node).Style == yaml.FoldedStyle }

// sourceLines splits a file that YAML has accepted, as YAML counts its lines.
func sourceLines(content []byte) []string {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), content)
	return yamlBreak.Split(string(text), -1)
}

// markFolded gives the style of > to every value whose lines YAML has joined, which it does not tell.
func markFolded(node *yaml.Node, source []string) {
	for _, child := range node.Content {
		markFolded(child, source)
	}
	if node.Kind == yaml.ScalarNode && node.Style != yaml.LiteralStyle && node.Line <= len(source) && !endsOnLine(node, source[node.Line-1]) {
		node.Style = yaml.FoldedStyle
	}
}

func endsOnLine(node *yaml.Node, line string) bool {
	if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0 {
		return strings.Contains(line, node.Value)
	}
	characters := []rune(line)
	return yamlQuoted.MatchString(string(characters[min(node.Column-1, len(characters)):]))
}

// parseLines only sees to it that the lines stay inside their block. The host judges the rest.
func parseLines(text string) ([]string, error) {
	var kept []string
	depth := 0
	for line := range strings.Lines(text) {
		line = strings.TrimRightFunc(line, unicode.IsSpace)
		var err error
		if depth, err = depthAfter(line, depth); err != nil {
			return nil, err
		}
		kept = append(kept, line)
	}
	if depth > 0 {
		return nil, errors.New("a { is not closed")
	}
	return kept, nil
}

// Depths yields each of a fleet's further lines with the number of blocks that are open before it.
func Depths(lines []string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		depth := 0
		for _, line := range lines {
			if !yield(line, depth) {
				return
			}
			depth, _ = depthAfter(line, depth) // parseLines has seen no error.
		}
	}
}

func depthAfter(line string, depth int) (int, error) {
	for word := range strings.FieldsSeq(quotedText.ReplaceAllString(line, "text")) {
		switch {
		case word[0] == '#':
			return depth, nil
		case word[0] == '"' || word[0] == '`':
			return 0, fmt.Errorf("%+q has a quote that does not end", line)
		case word == "}" && depth == 0:
			return 0, fmt.Errorf("%+q closes a block that these lines did not open", line)
		case word == "}":
			depth--
		case word == "{":
			depth++
		}
	}
	return depth, nil
}
