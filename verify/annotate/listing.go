package annotate

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/check"
)

// A listing is held in memory, so a whole library is too much.
const (
	mostBytes        = 64 << 20
	mostInstructions = 4_000_000
)

// A Listing is an annotated input.
type Listing struct {
	Name string
	// Functions are in the order of the input. A text has them once for each target.
	Functions []*Function
	// Report is the check of the input. It also says which parts of it could not be read.
	Report *check.Report

	units    []unit
	showsAll bool // of a text, not only the functions
}

// A unit is a text for one target, or a code object.
type unit struct {
	text      string // empty for a binary
	functions []*Function
}

// Bytes checks and annotates an input of any format. Its error says that the options are wrong, that the context has
// ended, or that the input is too large: over 4 million instructions, or over 64 MiB unless Only picks some functions.
func Bytes(ctx context.Context, name string, data []byte, opts Options) (*Listing, error) {
	if opts.Only == nil && len(data) > mostBytes {
		return nil, tooLarge(name, fmt.Sprint(mostBytes>>20, " MiB"))
	}
	report, units, err := check.Inspect(ctx, name, data, opts.Options)
	if err != nil {
		return nil, err
	}
	if report.Instructions > mostInstructions {
		return nil, tooLarge(name, fmt.Sprint(mostInstructions, " instructions"))
	}
	if opts.Options, err = opts.For(name); err != nil {
		return nil, err
	}
	l := &Listing{Name: name, Report: report, Functions: []*Function{}}
	for _, u := range units {
		if functions := analyzeUnit(ctx, u, opts); len(functions) > 0 {
			l.Functions, l.units = append(l.Functions, functions...), append(l.units, unit{u.Text(), functions})
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	l.showsAll = opts.Only == nil
	return l, nil
}

func tooLarge(name, limit string) error {
	return &diag.Error{Location: diag.Location{File: name}, Cause: "a listing may have at most " + limit + "; pick functions with --function"}
}

// analyzeUnit leaves out the functions that cannot be read, which the check has reported.
func analyzeUnit(ctx context.Context, u *encoding.Unit, opts Options) []*Function {
	return lo.Compact(iter.Map(lo.Range(u.NumFunctions()), func(index *int) *Function {
		f, err := u.Function(*index, nil)
		if err != nil || ctx.Err() != nil || f.NumInsts() == 0 || opts.Only != nil && !opts.Only(f.Name) {
			return nil
		}
		result, _ := Analyze(ctx, f, u.Locator, opts)
		return result
	}))
}
