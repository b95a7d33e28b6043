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

	drawing sync.Mutex
	shownOn *os.File // nil while there is no bar to wipe
}

// show draws a bar on a terminal while a run is long. The function that it returns wipes the bar away.
func (p *progress) show(terminal *os.File) (stop func()) {
	if !isTerminal(terminal) || p.total == 0 {
		return func() {}
	}
	const interval, width = 500 * time.Millisecond, 40
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				p.whileHidden(func() {
					done := min(p.done.Load(), p.total)
					fmt.Fprintf(terminal, "checking [%-*s] %d%%", width, strings.Repeat("=", int(width*done/p.total)), 100*done/p.total)
					p.shownOn = terminal
				})
			}
		}
	}()
	return func() {
		stopped <- struct{}{}
		p.whileHidden(func() {})
	}
}

// whileHidden wipes the bar, and keeps it away while something else is printed.
func (p *progress) whileHidden(write func()) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	if p.shownOn != nil {
		fmt.Fprint(p.shownOn, "\r\x1b[K")
		p.shownOn = nil
	}
	write()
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
