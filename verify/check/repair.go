package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check/internal/hoist"
)

// RepairOptions say what to cure, which is what a check with the same [Options] calls an error, and how to write it.
type RepairOptions struct {
	Options
	// Expand expands macros and included files, so that a cure inside one can be written.
	Expand bool
	// OutputName is what the result will be called, if that is not the name of the input.
	OutputName string
	// Line, if set, cures only what is reported at that line of a text, whether or not a baseline accepts it.
	Line int
}

// Repaired is the outcome of a repair. The code is right only if the report is clean.
type Repaired struct {
	// Report is the check of the result: it has what no wait cures, and what could not be checked.
	*Report
	// Edits is the number of instructions that were added or changed.
	Edits int
	// Data is the input with the cures, and of a text every other byte as it was. It is nil for a function, which is repaired in place.
	Data []byte
	// Declined, if set, is why the cures cannot be written. Data is then nil, and the report gives them as advice.
	Declined error

	hasStaleDebugInfo bool
}

// Repair cures the errors of assembly, MIR, a code object or an offload bundle that a wait can cure, with the least waiting.
// With several targets, the result has the cures for all of them. It fails on an input that it cannot read, or whose registers are not allocated.
func Repair(ctx context.Context, name string, data []byte, opts RepairOptions) (*Repaired, error) {
	opts.RecordBaseline = false
	var err error
	if opts.Options, err = opts.For(name); err != nil {
		return nil, err
	}
	curing := opts.Options
	if opts.Line > 0 {
		curing.curedLine, curing.Baseline = &diag.Location{File: name, Line: opts.Line}, nil
	}
	c, err := newChecker(ctx, curing)
	if err != nil {
		return nil, err
	}
	repaired, err := c.repairForEach(name, data, opts.Expand)
	switch {
	case err != nil:
		return nil, err
	case repaired.Declined != nil:
		repaired.Report, err = Bytes(ctx, name, data, opts.Options)
		return repaired, err
	}
	// Only reading the result as its next reader will proves that it says what was meant.
	opts.IncludeDirs = append(slices.Clip(opts.IncludeDirs), filepath.Dir(name))
	if opts.Expand { // which copies a call's comment to each of its instructions
		opts.Disable = append([]string{unusedIgnoreRule.ID}, opts.Disable...)
	}
	if repaired.Report, err = Bytes(ctx, cmp.Or(opts.OutputName, name), repaired.Data, opts.Options); err != nil {
		return nil, err
	}
	if len(repaired.Unreadable) > 0 {
		return nil, fmt.Errorf("the result cannot be read back, so it was not written: %w", errors.Join(repaired.Unreadable...))
	}
	c.noteStaleDebugInfo(cmp.Or(opts.OutputName, name), repaired)
	return repaired, nil
}

// repairForEach repairs for one target after another. A cure only adds waiting, so it undoes none before it.
func (c *checker) repairForEach(name string, data []byte, expand bool) (*Repaired, error) {
	isShared := len(c.choices) > 1 && c.needsTarget(input{ReaderAt: bytes.NewReader(data), name: name, size: int64(len(data))})
	if isShared && expand {
		return nil, errors.New("an expanded source is for one target: choose it with --mcpu")
	}
	whole := &Repaired{Data: data}
	var refusals []error
	for _, target := range c.choices {
		var step *Repaired
		var err error
		if isBinary(data) {
			step, err = c.repairBinary(name, whole.Data, target)
		} else {
			step, err = c.repairSource(name, whole.Data, target, expand)
		}
		switch {
		case err != nil: // an input that names its target is right to refuse the others
			if refusals = append(refusals, err); isShared || len(refusals) == len(c.choices) {
				return nil, refusals[0]
			}
		case step.Declined != nil:
			return step, nil //nolint:nilerr // to decline is a result, which carries its reason
		default:
			whole.Data, whole.Edits = step.Data, whole.Edits+step.Edits
			whole.hasStaleDebugInfo = whole.hasStaleDebugInfo || step.hasStaleDebugInfo
		}
	}
	if isShared && whole.Edits > 0 && c.countIllegal(name, whole.Data) > c.countIllegal(name, data) {
		return &Repaired{Declined: errors.New("a cure for one target is illegal on another, so nothing was written: put the cures under .if")}, nil
	}
	return whole, nil
}

// countIllegal counts the lines and instructions that some target refuses.
func (c *checker) countIllegal(name string, data []byte) int {
	opts := c.Options
	opts.Disable, opts.Baseline, opts.curedLine = []string{"kernel", "race", unusedIgnoreRule.ID}, nil, nil
	r, err := Bytes(c.ctx, name, data, opts)
	if err != nil { // the check of the result will fail too
		return 0
	}
	return lo.CountBy(r.Findings, func(f Finding) bool { return strings.HasPrefix(f.Rule.ID, "verify/") })
}

// RepairFunction is like [Repair], but edits a function in place.
func RepairFunction(ctx context.Context, f *amdgpu.Function, opts Options) (*Repaired, error) {
	opts.RecordBaseline = false
	c, err := newChecker(ctx, opts)
	if err := cmp.Or(err, f.Validate()); err != nil {
		return nil, err
	}
	edits, err := c.repairAll([]subject{{Function: f}})
	if err != nil {
		return nil, err
	}
	remaining, err := Function(ctx, f, opts)
	if err != nil {
		return nil, err
	}
	return &Repaired{Report: remaining, Edits: edits}, nil
}

func (c *checker) repairSource(name string, data []byte, target amdgpu.TargetChoice, expand bool) (*Repaired, error) {
	read := func() (*encoding.Source, error) {
		return encoding.ReadSource(bytes.NewReader(data), int64(len(data)), c.readOptions(name, target))
	}
	text, err := read()
	if err != nil {
		return nil, withHint(err, 0)
	}
	cures, err := c.cure(text)
	if err != nil {
		return nil, &diag.Error{Location: diag.Location{File: name}, Cause: err.Error(), Err: err}
	}
	write := lo.Ternary(expand, text.Expanded, text.Bytes)
	result, refusal := write()
	if refusal == nil {
		return &Repaired{Edits: cures, Data: result}, nil
	}
	// A macro must stay as it is for its other calls, but a wait before the call often does as well as one inside.
	if fresh, err := read(); err == nil && !expand {
		if hoisted := hoist.Waits(text.Module, fresh.Module); hoisted > 0 {
			cures, cureErr := c.cure(fresh)
			if result, err := fresh.Bytes(); err == nil && cureErr == nil {
				return &Repaired{Edits: hoisted + cures, Data: result}, nil
			}
		}
	}
	return &Repaired{Declined: refusal}, nil
}

func (c *checker) cure(text *encoding.Source) (edits int, err error) {
	if c.Baseline != nil {
		c.ledger = c.Baseline.entries().Copy()
	}
	functions := lo.Map(text.Functions, func(f *amdgpu.Function, _ int) subject {
		return subject{Function: f, source: text.Locator, isText: true}
	})
	var shared int
	if file, ok := text.Locator.(*asm.File); ok {
		shared = c.cureShared(functions, func(i int) *amdgpu.Function { return file.WithSharedCode(text.Functions[i]) })
	}
	edits, err = c.repairAll(functions)
	return shared + edits, err
}
