package render

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

var secretsPattern = regexp.MustCompile(`(?m)^\x{feff}?(\*\*)?/?secrets(/\*{0,2})?\s*$`)

func ignoreFile(fleetFile string) string { return filepath.Join(filepath.Dir(fleetFile), ".gitignore") }

// Ignores reports whether git is told to leave out the secrets/ of a fleet's file. That line is
// written with the folder, so where the folder is missing, it shows a clone.
func Ignores(fleetFile string) bool {
	content, _ := os.ReadFile(ignoreFile(fleetFile))
	return secretsPattern.Match(content)
}

// IgnoreSecrets keeps secrets/, and the copies in out/, out of git.
func IgnoreSecrets(fleetFile string) error {
	if Ignores(fleetFile) {
		return nil
	}
	lines := "/secrets/\n/out/\n"
	if content, _ := os.ReadFile(ignoreFile(fleetFile)); len(content) > 0 && content[len(content)-1] != '\n' {
		lines = "\n" + lines
	}
	file, err := os.OpenFile(ignoreFile(fleetFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines)
	return errors.Join(err, file.Close())
}
