package deploy

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// architectures has Go's name for each of uname's.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

var elfMachines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// program is a host's binary on the operator's machine.
type program struct {
	path   string
	size   int64
	digest string
	packed func() ([]byte, error)
}

type programKey struct {
	architecture string
	service      service
}

type programs map[programKey]*program

func (p programs) found(processor string, s service) *program {
	return p[programKey{architectures[processor], s}]
}

// findPrograms takes the hosts that came with this command, so that a fleet runs the release that wrote its files.
func (r *run) findPrograms() error {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	r.programs = programs{}
	for _, m := range r.chosen() {
		for _, s := range services {
			if key := (programKey{architectures[m.live.processor], s}); err == nil && s.on(m.serving()) && r.programs[key] == nil {
				r.programs[key], err = r.findProgram(filepath.Dir(self), key)
			}
		}
	}
	return err
}

func (r *run) findProgram(dir string, key programKey) (*program, error) {
	for _, name := range []string{key.service.host(), string(key.service)} {
		// In /usr/bin, "caddy" is someone else's.
		if path := filepath.Join(dir, name); runsOn(path, key.architecture) && (name == string(key.service) || isOurs(path)) {
			return readProgram(path)
		}
	}
	other := filepath.Join("linux-"+key.architecture, key.service.host())
	checkout := filepath.Dir(dir)
	if _, err := os.Stat(filepath.Join(checkout, "build", key.service.host()+".sh")); err == nil && filepath.Base(dir) == "bin" {
		r.say("  Making bin/%s, which takes a few minutes the first time", other)
		if output, err := exec.Command("make", "-C", checkout, "bin/"+other).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("`make bin/%s` failed: %w\n%s", other, err, indent(string(output)))
		}
	}
	if path := filepath.Join(dir, other); runsOn(path, key.architecture) {
		return readProgram(path)
	}
	return nil, fmt.Errorf("there is no %s for Linux on %s in %s; run bin/geoedge in a clone of the repository, which builds it, or put one at %s",
		key.service, key.architecture, dir, filepath.Join(dir, other))
}

func runsOn(path, architecture string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Machine == elfMachines[architecture] && (file.OSABI == elf.ELFOSABI_NONE || file.OSABI == elf.ELFOSABI_LINUX)
}

func isOurs(path string) bool {
	content, _ := os.ReadFile(path)
	return bytes.Contains(content, []byte("/geoedge/"))
}

func readProgram(path string) (*program, error) {
	content, err := os.ReadFile(path)
	return &program{path, int64(len(content)), fmt.Sprintf("%x", sha256.Sum256(content)), sync.OnceValues(func() ([]byte, error) {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is a valid one.
		_, err := writer.Write(content)
		err = errors.Join(err, writer.Close())
		return packed.Bytes(), err
	})}, err
}
