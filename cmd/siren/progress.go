package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-isatty"
)

func isTerminal(file *os.File) bool { return isatty.IsTerminal(file.Fd()) }

// A progress counts the bytes of input that have been dealt with.
type progress struct {
	total int64
	done  atomic.Int64
}

// show draws a bar on a terminal while a run is long. The function that it returns wipes the bar away.
func (p *progress) show(terminal *os.File) (stop func()) {
	if !isTerminal(terminal) || p.total == 0 {
		return func() {}
	}
	const interval, width, wipe = 500 * time.Millisecond, 40, "\r\x1b[K"
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for erase := ""; ; erase = wipe {
			select {
			case <-stopped:
				fmt.Fprint(terminal, erase)
				return
			case <-time.After(interval):
				done := min(p.done.Load(), p.total)
				bar := strings.Repeat("=", int(width*done/p.total))
				fmt.Fprintf(terminal, "%schecking [%-*s] %d%%", wipe, width, bar, 100*done/p.total)
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}

// A meteredFile adds what is read of it to a progress, so that the bar moves within one large library.
type meteredFile struct {
	file     io.ReaderAt
	progress *progress
	left     atomic.Int64
}

func (p *progress) meter(file *io.SectionReader) *meteredFile {
	m := &meteredFile{file: file, progress: p}
	m.left.Store(file.Size())
	return m
}

func (m *meteredFile) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := m.file.ReadAt(buffer, offset)
	m.count(int64(n))
	return n, err
}

func (m *meteredFile) count(bytes int64) {
	leftBefore := m.left.Add(-bytes) + bytes
	m.progress.done.Add(max(min(bytes, leftBefore), 0))
}

// finish counts whatever was skipped.
func (m *meteredFile) finish() { m.count(max(m.left.Load(), 0)) }
