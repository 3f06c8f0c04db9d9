// Command datagen writes the data files that the builtin and atlas packages embed.
// run.sh fetches its input and runs it. The same input gives the same bytes.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// outputs lists each generated file and what makes it from the folder of unpacked packages.
var outputs = []struct {
	path     string
	generate func(packages string) ([]byte, error)
}{
	{"internal/atlas/countries.tsv", countryTable},
	{"internal/atlas/regions.tsv.gz", regionTable},
	{"internal/atlas/towns.tsv.gz", townTable},
	{"internal/atlas/outlines.json.gz", outlineFile},
	{"plugin/internal/builtin/table.gz", addressTable},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: datagen PACKAGES-FOLDER OUTPUT-FOLDER")
	}
	for _, out := range outputs {
		data, err := out.generate(os.Args[1])
		if err == nil {
			err = write(filepath.Join(os.Args[2], out.path), data)
		}
		if err != nil {
			log.Fatalf("%s: %v", out.path, err)
		}
	}
}

func write(path string, data []byte) error {
	if filepath.Ext(path) == ".gz" {
		var packed bytes.Buffer
		w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
		if err != nil {
			return err
		}
		_, err = w.Write(data)
		if err := errors.Join(err, w.Close()); err != nil {
			return err
		}
		data = packed.Bytes()
	}
	log.Printf("%s: %d bytes", path, len(data))
	return os.WriteFile(path, data, 0o644)
}

func readJSON[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
