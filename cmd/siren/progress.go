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

// A progressBar is drawn on a terminal while a run is long.
type progressBar struct {
	terminal *os.File
	percent  atomic.Int64
	stopped  chan struct{}

	drawing sync.Mutex
	isShown bool
}

func showProgress(terminal *os.File) *progressBar {
	p := &progressBar{terminal: terminal, stopped: make(chan struct{})}
	if isTerminal(terminal) {
		go p.animate()
	}
	return p
}

func (p *progressBar) set(done, total int64) { p.percent.Store(100 * done / max(total, 1)) }

func (p *progressBar) animate() {
	const interval = 500 * time.Millisecond
	for {
		select {
		case <-p.stopped:
			return
		case <-time.After(interval):
			p.whileHidden(p.draw)
		}
	}
}

func (p *progressBar) draw() {
	const width = 40
	if percent := int(p.percent.Load()); percent > 0 {
		fmt.Fprintf(p.terminal, "checking [%-*s] %d%%", width, strings.Repeat("=", width*percent/100), percent)
		p.isShown = true
	}
}

func (p *progressBar) stop() {
	p.percent.Store(0) // which is not drawn
	close(p.stopped)
	p.whileHidden(func() {})
}

// whileHidden wipes the bar, and keeps it away while something else is printed.
func (p *progressBar) whileHidden(write func()) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	if p.isShown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.isShown = false
	}
	write()
}

// around returns a writer whose text the bar makes way for.
func (p *progressBar) around(w io.Writer) io.Writer { return besideBar{w, p} }

type besideBar struct {
	out io.Writer
	bar *progressBar
}

func (b besideBar) Write(text []byte) (n int, err error) {
	b.bar.whileHidden(func() { n, err = b.out.Write(text) })
	return n, err
}
