// Package check does what `siren check` and `siren fix` do: it runs every pass on any input, with the user's profile,
// ignores and baseline, and reports the outcome as data, text, JSON or SARIF.
//
// [Paths], [Bytes] and [Function] check files and folders, an input in memory, and code that was built. [Repair] and
// [RepairFunction] cure what waits can cure. Their error says that the options are wrong or that the context has ended.
// What is wrong with the code is in the [Report], and so is what could not be checked: ask [Report.IsClean].
//
// The work is spread over all processors, and the result is the same on every run.
package check

import (
	"bytes"
	"context"
	"io"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
)

// Options say how to read the code and which rules apply. The zero value does what the command does without flags.
type Options struct {
	// Targets are processors or target IDs, such as gfx942 or gfx90a:xnack-. An input that names none is checked for each.
	// One that names its own must fit one of them. In a bundle or a library, they select the code objects.
	Targets []string
	// WaveSize is 32 or 64, for an input that does not say. 0 is the processor's default.
	WaveSize    int
	IncludeDirs []string
	Defines     map[string]int64 // assembler symbols that are set before the first line
	// Launch says what the launch of a kernel sets and its file does not.
	Launch pass.Launch

	Profile diag.Profile
	// Disable turns rules off, as [Rules] selects them.
	Disable []string
	// Surplus asks for a note on each wait or barrier that no rule needs.
	Surplus bool
	// Baseline, if set, has the findings that are known and accepted.
	Baseline *Baseline
	// RecordBaseline accepts every finding instead, and records it in [Report.Baseline].
	RecordBaseline bool

	// Stdin, if set, is what the path "-" stands for.
	Stdin io.Reader
	// Progress, if set, is told how many bytes of the files have been dealt with. Many goroutines may call it at once.
	Progress func(done, total int64)
}

// Paths checks files, and the GPU code that it finds in folders.
func Paths(ctx context.Context, paths []string, opts Options) (*Report, error) {
	return collect(ctx, opts, func(c *checker, emit func(*outcome)) { c.checkPaths(paths, emit) })
}

// Stream is [Paths] and [Report.Write] in one. It prints findings as they come and keeps none, so memory stays bounded.
func Stream(ctx context.Context, w io.Writer, style Style, paths []string, opts Options) (*Report, error) {
	printer, err := style.newPrinter(w)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, err := collect(ctx, opts, func(c *checker, emit func(*outcome)) {
		c.checkPaths(paths, func(o *outcome) {
			printAll(printer, o.findings)
			if err := printer.Flush(); err != nil {
				stop(err)
			}
			o.findings = nil
			emit(o)
		})
	})
	if err != nil {
		return nil, err
	}
	return r, r.conclude(printer)
}

// Bytes checks an input of any format. Its name is for the findings, and for finding the files that assembly includes.
func Bytes(ctx context.Context, name string, data []byte, opts Options) (*Report, error) {
	return collect(ctx, opts, func(c *checker, emit func(*outcome)) {
		c.checkInput(input{ReaderAt: bytes.NewReader(data), name: name, size: int64(len(data))}, emit)
	})
}

// Function checks a function, for its own target. It needs no positions: each finding has its [Finding.Inst].
func Function(ctx context.Context, f *amdgpu.Function, opts Options) (*Report, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	return collect(ctx, opts, func(c *checker, emit func(*outcome)) { emit(c.checkFunction(subject{Function: f})) })
}

// collect sums up the outcomes of some work.
func collect(ctx context.Context, opts Options, work func(c *checker, emit func(*outcome))) (*Report, error) {
	c, err := newChecker(ctx, opts)
	if err != nil {
		return nil, err
	}
	var whole outcome
	work(c, whole.add)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &Report{Findings: whole.findings, Unreadable: whole.unreadable, Summary: whole.Summary}
	// A baseline that lacks some file's findings must not replace a whole one.
	if opts.RecordBaseline && len(r.Unreadable) == 0 {
		r.Baseline = &Baseline{c.ledger}
	}
	return r, nil
}
