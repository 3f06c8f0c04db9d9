package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// lockFolder locks the folder itself, which works on a read-only disk too. The
// kernel drops the lock when the process dies.
func lockFolder(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the cache folder: %w", err)
	}
	err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return folder, nil
	}
	_ = folder.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("the cache folder %s is in use by another process; stop that one, or give this one another path", dir)
	}
	return nil, fmt.Errorf("locking the cache folder %s: %w", dir, err)
}

// safeOpen never follows a link out of the folder. O_NONBLOCK does nothing to a
// regular file, but saves the os package four system calls.
const safeOpen = unix.O_NOFOLLOW | unix.O_NONBLOCK

func openFile(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|safeOpen, 0o600)
}

// isAbsent also covers a file that stands where a folder should.
func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

// isShortage reports a failure that will pass, and says nothing about the file itself.
func isShortage(err error) bool {
	return isAny(err, unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.ENOBUFS, unix.EAGAIN, unix.EINTR)
}

// isDamage reports wrong bytes, bytes that the disk has lost, or something other than a file.
func isDamage(err error) bool {
	return isAny(err, ErrDamaged, unix.EIO, unix.EBADMSG, unix.EISDIR, unix.ELOOP, unix.ESPIPE)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func freeSpace(dir string) (bytes int64, known bool) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil || stat.Blocks == 0 {
		return 0, false
	}
	return int64(stat.Bavail) * int64(stat.Bsize), true //nolint:unconvert // the types differ between systems
}

// diskUsage is less than the file's length when parts are missing.
func diskUsage(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

// FreeBytes returns the room on the folder's file system, or 0 if that is unknown.
func (s *Store) FreeBytes() int64 {
	bytes, _ := freeSpace(s.dir)
	return bytes
}
