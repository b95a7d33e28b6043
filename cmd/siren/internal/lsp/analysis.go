package lsp

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/annotate"
	"github.com/siren/siren/verify/check"
)

// pause is how long typing must rest before the race check starts.
const pause = 200 * time.Millisecond

// An analysis checks one version of a document: at once without the race check, and after a pause with it.
type analysis struct {
	text  *text
	files *files
	disk  *diskMemo
	flags check.Options

	ctx       context.Context
	cancel    context.CancelFunc
	successor atomic.Pointer[analysis]
	ready     chan struct{} // closed when the first outcome is published, or is no longer wanted
	outcome   atomic.Pointer[outcome]

	annotating sync.Once
	annotated  []*annotate.Function
}

// An outcome is what a check has found.
type outcome struct {
	source  string // the path of the document, or of a source that includes it
	options check.Options
	units   []*encoding.Unit // one for each target
	shown   []shown
}

func (a *analysis) run(publish func([]diagnostic)) {
	var quick *outcome
	if a.ctx.Err() == nil {
		quick = a.checkFirst()
		a.outcome.Store(quick)
		publish(quick.diagnostics())
	}
	if close(a.ready); quick == nil || len(quick.units) == 0 {
		return
	}
	select {
	case <-a.ctx.Done():
		return
	case <-time.After(pause):
	}
	whole := a.check(quick.source, true)
	if a.ctx.Err() != nil {
		return
	}
	if a.outcome.Store(whole); !reflect.DeepEqual(whole.diagnostics(), quick.diagnostics()) {
		publish(whole.diagnostics())
	}
}

func (a *analysis) mayDependOn(path string) bool {
	o := a.outcome.Load()
	return o == nil || a.files.wasAsked(path) || isFragment(a.text.path) && o.source == a.text.path
}

func (a *analysis) checkFirst() *outcome {
	path := a.text.path
	switch {
	case len(a.text.content) > maxTextSize:
		return a.remark(severityWarning, fmt.Sprintf("not checked: the editor's limit is %d MiB, so use `siren check`", maxTextSize>>20))
	case filepath.Base(path) == "siren.toml":
		options, err := a.options(path, true)
		return &outcome{source: path, options: options, shown: a.showErrors(err)}
	case !isFragment(path):
		return a.check(path, false)
	}
	for _, includers := range []func() []string{func() []string { return includersAmong(path, a.files.open) }, a.disk.includers} {
		for _, source := range includers() {
			if o := a.check(source, false); len(o.units) > 0 && slices.Contains(a.included(o), path) {
				return o
			}
		}
	}
	return a.check(path, false)
}

// options returns those for a source. Reading a large baseline takes longer than a check, so the last one serves if it may.
func (a *analysis) options(source string, isFresh bool) (check.Options, error) {
	flags := a.flags
	flags.Overlay, flags.NoProject = a.files.overlay, flags.NoProject || !filepath.IsAbs(source)
	if !isFresh {
		flags.Baseline = a.disk.baseline.Load()
	}
	options, err := flags.For(a.nameOf(source))
	a.disk.baseline.Store(options.Baseline)
	return options, err
}

// nameOf returns the path that the editor has for a source, since siren.toml may have a pattern for a link.
func (a *analysis) nameOf(source string) string {
	if t := a.files.open[source]; t != nil {
		return nameOf(t.uri)
	}
	return source
}

func (a *analysis) check(source string, isWhole bool) *outcome {
	options, err := a.options(source, isWhole)
	o := &outcome{source: source, options: options}
	if !isWhole { // and so an ignore of a race would seem unused
		options.Disable = append([]string{"race", "unused-ignore"}, options.Disable...)
	}
	var report *check.Report
	if err == nil {
		report, o.units, err = check.Inspect(a.ctx, a.nameOf(source), []byte(a.files.read(source)), options)
	}
	switch {
	case err != nil:
		o.shown = a.showErrors(err)
	case source == a.text.path && isFragment(source) && lo.SomeBy(report.Unreadable, isFault):
		return a.remark(severityInformation, "not checked: this file cannot be read alone, and no source that includes it could be checked")
	default:
		o.shown = a.showReport(report, source)
	}
	return o
}

// included returns the real paths of the files that a source includes.
func (a *analysis) included(o *outcome) (paths []string) {
	for _, unit := range o.units {
		if assembly, ok := unit.Locator.(*asm.File); ok {
			for name := range assembly.Included() {
				paths = append(paths, a.files.resolve(name))
			}
		}
	}
	return lo.Uniq(paths)
}

// targets returns those that the document was checked for.
func (o *outcome) targets() []*amdgpu.Target {
	return lo.FilterMap(o.units, func(unit *encoding.Unit, _ int) (*amdgpu.Target, bool) {
		f, err := unit.Function(0, nil)
		if err != nil {
			return nil, false
		}
		return f.Target, true
	})
}
