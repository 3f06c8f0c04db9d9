package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// pings are measured round trips between sites.
type pings struct {
	sites []position
	ms    []map[int]float64 // from each site to others: the median of the rows for that direction
}

func loadPings(name string) (*pings, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	p, err := parsePings(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

// parsePings reads rows of lat,lon,lat,lon,ms. It skips a header, comments and failed pings.
func parsePings(content []byte) (*pings, error) {
	reader := csv.NewReader(transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	reader.Comment, reader.FieldsPerRecord, reader.TrimLeadingSpace = '#', -1, true
	rows := map[[2]position][]float64{}
	for isFirst := true; ; {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return newPings(rows)
		} else if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(fields, "")) == "" {
			continue
		}
		isHeader := isFirst && len(fields) >= 5 && !slices.ContainsFunc(fields, isNumber)
		if isFirst = false; isHeader {
			continue
		}
		pair, ms, err := parseRow(fields)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if ms > 0 && pair[0] != pair[1] {
			rows[pair] = append(rows[pair], ms)
		}
	}
}

func isNumber(field string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
	return err == nil
}

// parseRow gives a failed ping a round trip that is not above 0.
func parseRow(fields []string) (pair [2]position, ms float64, err error) {
	if len(fields) < 5 || strings.TrimSpace(strings.Join(fields[5:], "")) != "" {
		return pair, 0, fmt.Errorf("%.80q is not five values with commas between them: lat,lon,lat,lon,ms", strings.Join(fields, ","))
	}
	var values [5]float64
	for i, column := range []struct {
		name  string
		limit float64
	}{{"latitude", 90}, {"longitude", 180}, {"latitude", 90}, {"longitude", 180}, {"round trip in ms", 1e6}} {
		field := strings.TrimSpace(fields[i])
		if i == 4 && slices.Contains([]string{"", "-", "na", "n/a", "nan", "null", "inf"}, strings.ToLower(field)) {
			break
		}
		if values[i], err = strconv.ParseFloat(field, 64); err != nil || !(math.Abs(values[i]) <= column.limit) {
			return pair, 0, fmt.Errorf("the %s is %.40q; it must be a number such as 12.5, up to %.0f", column.name, field, column.limit)
		}
	}
	return [2]position{{values[0], values[1]}, {values[2], values[3]}}, values[4], nil
}
