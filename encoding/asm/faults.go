package asm

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// faults is what has gone wrong in reading a source.
type faults struct {
	errs       []error
	isStopped  bool
	isReported map[string]bool
	// isAssembly says that some statement has named an instruction.
	isAssembly bool
	// refusals are errors that matter only to writing an object.
	refusals []error
}

// maxForeignLines is how many bad lines without a known mnemonic show that a text is something else.
const maxForeignLines = 100

// Skip implements [macro.Assembler]. What may be an instruction leaves one of which nothing is known.
func (r *reader) Skip(fault macro.Fault) {
	err := &diag.Error{Location: r.Locate(fault.At), Cause: fault.Cause, Err: fault.Err}
	if fault.Kind == expr.Fatal {
		r.errs, r.isStopped = append(r.errs, err), true
		return
	}
	s, pos := r.current, diag.Pos(0)
	if fault.MayBeCode && s.isCode && r.parser != nil {
		r.decodeData()
		r.addMnemonic(&amdgpu.Inst{Op: op.Invalid}, fault.Statement, needs{size: wordSize})
		pos = diag.Pos(len(r.file.sites) - 1)
	} else {
		pos = r.addSite(fault.Statement, otherSite, s.address, 0)
	}
	// A macro's line is bad in every call, and a symbol is missing in every use.
	key := err.Error()
	if fault.Kind == expr.NoValue {
		key = fault.Cause
	}
	if r.isReported[key] {
		return
	}
	r.isReported[key] = true
	r.file.report(&unreadRule, &amdgpu.Inst{Pos: pos}, "this line was not read: "+fault.Cause)
	if fault.Kind != expr.Unfamiliar || fault.MayBeCode {
		r.errs = append(r.errs, err)
	}
	if len(r.errs) >= maxForeignLines && !r.isAssembly {
		r.errs = r.errs[:1]
		r.Stopf(0, "this is not AMDGPU assembly: its first %d statements cannot be read", maxForeignLines)
		r.Recover()
	}
}

// deferFault keeps a fault in data from stopping a check of the code.
func (r *reader) deferFault() {
	if r.Err != nil && r.Err.Kind != expr.Fatal {
		r.refuse(r.Span(r.Err.At, r.Err.At), "%s", r.Err.Cause)
		r.Err = nil
	}
}

func (r *reader) refuse(at macro.Place, format string, args ...any) {
	if len(r.refusals) < maxForeignLines {
		r.refusals = append(r.refusals, r.file.errorIn(at, format, args...))
	}
}

func (r *reader) cannotWrite(directive string) {
	r.refuse(r.Here(), "siren cannot write an object with %s", directive)
}

func (f *File) errorIn(at macro.Place, format string, args ...any) error {
	return &diag.Error{Location: f.sources.Locate(at), Cause: fmt.Sprintf(format, args...)}
}

func (f *File) errorAt(pos diag.Pos, format string, args ...any) error {
	return &diag.Error{Location: f.Locate(pos), Cause: fmt.Sprintf(format, args...)}
}

func (f *File) report(rule *diag.Rule, in *amdgpu.Inst, message string) {
	severity := diag.SeverityError
	if rule == &fallThroughRule || rule == &unreadRule {
		severity = diag.SeverityUnchecked
	}
	f.Findings = append(f.Findings, diag.Finding{Rule: rule, Severity: severity, Message: message, At: in.Label(amdgpu.NoReg, "")})
}
