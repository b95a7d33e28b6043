// Package check does what `siren check` and `siren fix` do: it runs every pass on any input, with the user's profile,
// ignores and baseline, and reports the outcome as data, text, JSON or SARIF.
//
// [Paths], [Bytes] and [Function] check files and folders, an input in memory, and code that was built. [Repair] and
// [RepairFunction] cure what waits can cure. Their error says that the options are wrong or that the context has ended.
// What is wrong with the code is in the [Report], and so is what could not be checked: ask [Report.IsClean].
//
// A siren.toml in the folder of an input or above it gives the settings that the [Options] leave open.
//
// The work is spread over all processors, and the result is the same on every run.
package check

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding"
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
	// WorkingDir, if set, is searched for included files in place of the working folder. It defaults to the folder of siren.toml.
	WorkingDir string
	// Launch says what the launch of a kernel sets and its file does not.
	Launch pass.Launch

	Profile diag.Profile
	// HasProfile lets the default profile win over that of a siren.toml, as any other does.
	HasProfile bool
	// Disable turns rules off, as [Rules] selects them.
	Disable []string
	// Surplus asks for a note on each wait or barrier that no rule needs.
	Surplus bool
	// Baseline, if set, has the findings that are known and accepted.
	Baseline *Baseline
	// RecordBaseline accepts every finding instead, and records it in [Report.Baseline].
	RecordBaseline bool

	// NoProject reads no siren.toml.
	NoProject bool
	// Only, if set, says by their names which functions to check.
	Only func(function string) bool

	// Stdin, if set, is what the path "-" stands for.
	Stdin io.Reader
	// StdinName, if set, is the path that Stdin is checked as: for findings, included files, siren.toml and the baseline.
	StdinName string
	// Overlay, if set, has texts that count instead of included files and of siren.toml, as an editor's unsaved ones do.
	Overlay func(path string) (text string, found bool)
	// Progress, if set, is told how many bytes of the files have been dealt with. Many goroutines may call it at once.
	Progress func(done, total int64)

	curedLine *diag.Location // if set, all findings elsewhere are turned off
}

// Paths checks files, and the GPU code that it finds in folders. Without paths, it searches the folder of the
// siren.toml that is in the working folder or above it.
func Paths(ctx context.Context, paths []string, opts Options) (*Report, error) {
	return collect(ctx, opts, func(c *checker, emit func(*outcome)) error { return c.checkPaths(paths, emit) })
}

// Stream is [Paths] and [Report.Write] in one. It prints findings as they come and keeps none, so memory stays bounded.
func Stream(ctx context.Context, w io.Writer, style Style, paths []string, opts Options) (*Report, error) {
	printer, err := style.newPrinter(w)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, err := collect(ctx, opts, func(c *checker, emit func(*outcome)) error {
		return c.checkPaths(paths, func(o *outcome) {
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

// Bytes checks an input of any format. Its name is for the findings, and for finding its siren.toml and the files that it includes.
func Bytes(ctx context.Context, name string, data []byte, opts Options) (*Report, error) {
	return checkBytes(ctx, input{ReaderAt: bytes.NewReader(data), name: name, size: int64(len(data))}, opts)
}

// Inspect is like [Bytes], but also returns the code that it has checked: a unit for each target, or for each code object.
func Inspect(ctx context.Context, name string, data []byte, opts Options) (*Report, []*encoding.Unit, error) {
	var units []*encoding.Unit
	r, err := checkBytes(ctx, input{ReaderAt: bytes.NewReader(data), name: name, size: int64(len(data)), units: &units}, opts)
	return r, units, err
}

func checkBytes(ctx context.Context, in input, opts Options) (*Report, error) {
	return collect(ctx, opts, func(run *checker, emit func(*outcome)) error {
		c, err := newProjects(opts).checker(run, in.name)
		if err == nil {
			c.checkInput(in, emit)
		}
		return err
	})
}

// Function checks a function, for its own target. It needs no positions: each finding has its [Finding.Inst].
func Function(ctx context.Context, f *amdgpu.Function, opts Options) (*Report, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	return collect(ctx, opts, func(c *checker, emit func(*outcome)) error {
		emit(c.checkFunction(subject{Function: f}))
		return nil
	})
}

// collect sums up the outcomes of some work.
func collect(ctx context.Context, opts Options, work func(c *checker, emit func(*outcome)) error) (*Report, error) {
	c, err := newChecker(ctx, opts)
	if err != nil {
		return nil, err
	}
	var whole outcome
	if err := work(c, whole.add); err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	r := &Report{Findings: whole.findings, Unreadable: whole.unreadable, Summary: whole.Summary}
	// A baseline that lacks some file's findings must not replace a whole one.
	if opts.RecordBaseline && len(r.Unreadable) == 0 {
		r.Baseline = &Baseline{c.ledger}
	}
	return r, nil
}
