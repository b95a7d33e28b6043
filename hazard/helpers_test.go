package hazard_test

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// seed lets SIREN_CORPUS_SEED choose other random programs too.
func seed() uint64 {
	n, _ := strconv.ParseUint(os.Getenv("SIREN_CORPUS_SEED"), 10, 64)
	return n
}

func withSeverity(severity diag.Severity, findings []diag.Finding) []diag.Finding {
	return slices.DeleteFunc(findings, func(f diag.Finding) bool { return f.Severity != severity })
}

func isNop(in amdgpu.Inst) bool { return in.Op == op.S_NOP }

func statesOf(in amdgpu.Inst) int {
	if !isNop(in) {
		return 0
	}
	return int(in.Arg(arg.SImm16).Imm()) + 1
}

// statesOfText returns the wait states of the s_nop that a text names, or 0 if it names none.
func statesOfText(text string) int {
	operand := -1
	_, _ = fmt.Sscanf(strings.TrimPrefix(text, "`"), "s_nop %d", &operand)
	return operand + 1
}

// padding returns the wait states that all of a function's s_nop instructions give.
func padding(f *amdgpu.Function) (states int) {
	for _, in := range nops(f) {
		states += statesOf(*in)
	}
	return states
}

type place struct{ block, index int }

// nops yields the place of each s_nop, and the instruction.
func nops(f *amdgpu.Function) iter.Seq2[place, *amdgpu.Inst] {
	return func(yield func(place, *amdgpu.Inst) bool) {
		for block, b := range f.Blocks {
			for i := range b.Insts {
				if isNop(b.Insts[i]) && !yield(place{block, i}, &b.Insts[i]) {
					return
				}
			}
		}
	}
}

// shortened returns a copy of a function in which one s_nop gives fewer wait states.
func shortened(f *amdgpu.Function, at place, by int) *amdgpu.Function {
	block, index := at.block, at.index
	clone := *f
	clone.Blocks = slices.Clone(f.Blocks)
	b := *f.Blocks[block]
	b.Insts, clone.Blocks[block] = slices.Clone(b.Insts), &b
	if states := statesOf(b.Insts[index]) - by; states > 0 {
		b.Insts[index] = b.Insts[index].Clone()
		b.Insts[index].SetArg(arg.SImm16, amdgpu.Imm(int64(states-1)))
	} else {
		b.Insts = slices.Delete(b.Insts, index, index+1)
	}
	return &clone
}

// A dump prints a function, if a test fails.
type dump struct{ *amdgpu.Function }

func (d dump) String() string {
	var text strings.Builder
	for _, b := range d.Blocks {
		fmt.Fprintf(&text, "bb.%d:\n", b.ID)
		for _, in := range b.Insts {
			fmt.Fprintf(&text, "%4d  %s\n", in.Pos, in.String())
		}
	}
	return text.String()
}
