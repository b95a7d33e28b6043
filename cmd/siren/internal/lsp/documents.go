package lsp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/check"
)

// A document is a file that the editor has open.
type document struct {
	text   *text
	latest *analysis
	disk   *diskMemo
}

// A diskMemo keeps what is too slow to read at each keystroke.
type diskMemo struct {
	includers func() []string
	baseline  atomic.Pointer[check.Baseline] // nil until it is read
}

func (s *server) newMemo(path string) *diskMemo {
	workspace := pathOf(s.client.RootURI)
	return &diskMemo{includers: sync.OnceValue(func() []string { return includersOnDisk(path, workspace) })}
}

func (s *server) open(params *documentParams) error {
	item := params.TextDocument
	path := pathOf(item.URI)
	d := lo.CoalesceOrEmpty(s.documents[path], &document{})
	d.text, d.disk = newText(item.URI, path, item.Version, item.Text), s.newMemo(path)
	s.documents[path] = d
	s.touch(path)
	return nil
}

func (s *server) change(params *documentParams) error {
	d := s.documents[pathOf(params.TextDocument.URI)]
	if d == nil {
		return fmt.Errorf("%s is not open", params.TextDocument.URI)
	}
	d.text = d.text.changed(params.TextDocument.Version, params.ContentChanges...)
	s.touch(d.text.path)
	return nil
}

func (s *server) save(params *documentParams) error {
	path := pathOf(params.TextDocument.URI)
	if d := s.documents[path]; d != nil {
		d.disk = s.newMemo(path)
	}
	s.touch(path)
	return nil
}

func (s *server) close(params *documentParams) error {
	path := pathOf(params.TextDocument.URI)
	if d := s.documents[path]; d != nil {
		d.latest.cancel()
		delete(s.documents, path)
		notify(s.ctx, s.stream, "textDocument/publishDiagnostics", publishParams{URI: d.text.uri, Diagnostics: []diagnostic{}})
		s.touch(path)
	}
	return nil
}

// reread follows a change on the disk.
func (s *server) reread() {
	for path, d := range s.documents {
		d.disk = s.newMemo(path)
		s.analyze(d)
	}
	s.refreshHints()
}

// touch analyses a file again, and the documents that depend on it.
func (s *server) touch(path string) {
	if d := s.documents[path]; d != nil {
		s.analyze(d)
	}
	dependants := lo.PickBy(s.documents, func(own string, d *document) bool { return own != path && d.latest.mayDependOn(path) })
	for _, d := range dependants {
		s.analyze(d)
	}
	if len(dependants) > 0 {
		s.refreshHints()
	}
}

func (s *server) refreshHints() {
	if s.client.Capabilities.Workspace.InlayHint.RefreshSupport {
		s.call("workspace/inlayHint/refresh", nil)
	}
}

func (s *server) analyze(d *document) {
	a := &analysis{
		text: d.text, disk: d.disk, flags: s.options, ready: make(chan struct{}),
		files: newFiles(lo.MapValues(s.documents, func(d *document, _ string) *text { return d.text })),
	}
	a.ctx, a.cancel = context.WithCancel(s.ctx)
	previous := d.latest
	if d.latest = a; previous != nil {
		previous.successor.Store(a)
		previous.cancel()
	}
	go func() {
		if previous != nil {
			<-previous.ready // or a burst of edits would be read side by side
		}
		a.run(func(diagnostics []diagnostic) {
			notify(a.ctx, s.stream, "textDocument/publishDiagnostics", publishParams{a.text.uri, &a.text.version, diagnostics})
		})
	}()
}
