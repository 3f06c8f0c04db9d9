// Package remote holds one session with a server, through the system's ssh. What runs there is
// always session.sh: all that varies reaches it as input, never as part of a command.
package remote

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"
)

//go:embed session.sh
var script string

// login reads the same in every login shell, fish and csh included.
const login = `sh -c 'if [ "$(id -u)" = 0 ]; then exec sh; elif sudo -n true 2>/dev/null; then exec sudo -n sh; ` +
	`elif doas -n true 2>/dev/null; then exec doas -n sh; fi; ` +
	`echo "$(id -un) is not root, and may use neither sudo nor doas without a password" >&2'`

const (
	greeting  = "geoedge session\n"
	heartbeat = 10 * time.Second // The server ends a session after 45 s of silence.
	maxReply  = 256 << 20
	chunkSize = 2 << 20 // The server waits 120 s for one, which allows for a slow line.
)

// Session is a root shell on a server.
type Session struct {
	ssh        *exec.Cmd
	requests   io.WriteCloser
	replies    *bufio.Reader
	complaints bytes.Buffer
	ticker     *time.Timer

	mu    sync.Mutex
	ended error
}

// Failure is a request that the server carried out, and that failed there.
type Failure struct {
	Status int
	Output string
}

func (f *Failure) Error() string { return strings.TrimSpace(f.Output) }

// Open logs in. ssh may ask on the terminal for a passphrase, or about a host key.
func Open(destination string) (*Session, error) {
	s := &Session{ssh: exec.Command("ssh", "-T", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=3",
		"-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "--", destination, login)}
	s.ssh.Stderr = &s.complaints
	s.ssh.WaitDelay = time.Second // A control master may keep the pipes open.
	requests, inErr := s.ssh.StdinPipe()
	replies, outErr := s.ssh.StdoutPipe()
	if err := errors.Join(inErr, outErr, s.ssh.Start()); err != nil {
		return nil, err
	}
	s.requests, s.replies = requests, bufio.NewReader(replies)
	_, err := io.WriteString(s.requests, script)
	for line := ""; err == nil && !strings.HasSuffix(line, greeting); { // A login script may print something first.
		line, err = s.replies.ReadString('\n')
	}
	if err != nil {
		return nil, errors.New(s.hangUp())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ticker = time.AfterFunc(heartbeat, func() { _, _ = s.Call("nothing", "", nil) })
	return s, nil
}

// hangUp ends ssh, and returns its last words.
func (s *Session) hangUp() string {
	s.requests.Close()
	kill := time.AfterFunc(10*time.Second, func() { _ = s.ssh.Process.Kill() })
	defer kill.Stop()
	err := s.ssh.Wait()
	lines := strings.FieldsFunc(s.complaints.String(), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return fmt.Sprint("ssh ended: ", errors.Join(err, io.EOF))
	}
	return strings.Join(lines[max(0, len(lines)-2):], "; ")
}

// ErrLost wraps the error of every request after the connection's end.
var ErrLost = errors.New("the connection was lost")

// Call has the server run do_VERB of session.sh, and returns its output.
func (s *Session) Call(verb, argument string, input []byte) ([]byte, error) {
	if strings.Contains(argument, "\n") {
		return nil, fmt.Errorf("%q is more than one line", argument)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return nil, s.ended
	}
	status, output, err := s.exchange(verb, argument, input)
	if err != nil {
		s.ended = fmt.Errorf("%w (%s)", ErrLost, s.hangUp())
		return nil, s.ended
	}
	s.ticker.Reset(heartbeat)
	if status != 0 {
		return nil, &Failure{status, string(output)}
	}
	return output, nil
}

func (s *Session) exchange(verb, argument string, input []byte) (status int, output []byte, err error) {
	if _, err := s.requests.Write(append(fmt.Appendf(nil, "%s %d %s\n", verb, len(input), argument), input...)); err != nil {
		return 0, nil, err
	}
	var size uint
	if _, err := fmt.Fscanf(s.replies, "%d %d\n", &status, &size); err != nil {
		return 0, nil, err
	}
	if size > maxReply {
		return 0, nil, errors.New("the reply is too long")
	}
	output = make([]byte, size)
	_, err = io.ReadFull(s.replies, output)
	return status, output, err
}

// Upload sends what write writes, for the next request that takes an upload.
func (s *Session) Upload(write func(io.Writer) error) error {
	chunks := bufio.NewWriterSize(appender{s}, chunkSize)
	if err := write(chunks); err != nil {
		return err
	}
	return chunks.Flush()
}

type appender struct{ session *Session }

func (a appender) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += chunkSize {
		if _, err := a.session.Call("append", "", data[sent:min(sent+chunkSize, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// Close ends the session, which frees the server's lock.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ticker.Stop()
	if s.ended == nil {
		s.ended = ErrLost
		s.hangUp()
	}
}
