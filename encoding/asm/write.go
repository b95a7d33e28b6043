package asm

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/syntax"
	"github.com/siren/siren/encoding/machine"
)

// Format returns one instruction as LLVM spells it. A pseudo-instruction, which has no spelling, is shown by its opcode.
func Format(f *amdgpu.Function, in *amdgpu.Inst) string {
	text, ok := appendInst(make([]byte, 0, typicalInstLength), f, in, func(id amdgpu.BlockID) string {
		if i := slices.IndexFunc(f.Blocks, func(b *amdgpu.Block) bool { return b.ID == id }); i >= 0 && f.Blocks[i].Label != "" {
			return f.Blocks[i].Label
		}
		return fmt.Sprint(".LBB", id)
	})
	if !ok {
		return in.String()
	}
	return string(text)
}

// FormatAsDisassembled is like [Format] for an instruction that was just decoded, but follows LLVM's disassembler also
// where that loses something: an inline float in a 16-bit integer operand becomes the bits of a half.
func FormatAsDisassembled(f *amdgpu.Function, in *amdgpu.Inst) string {
	if !slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return !o.IsReg() && !o.IsImm() }) {
		if text, ok := (syntax.Printer{Target: f.Target, AsDisassembler: true}).Append(nil, in); ok {
			return string(text)
		}
	}
	return Format(f, in)
}

const typicalInstLength = 80

func appendInst(text []byte, f *amdgpu.Function, in *amdgpu.Inst, label func(amdgpu.BlockID) string) ([]byte, bool) {
	switch {
	case in.Op == op.Invalid && len(in.Args) > 0:
		return fmt.Appendf(text, ".long 0x%08x", uint32(in.Args[0].Imm())), true
	case in.Op == op.S_SETPC_B64_return:
		in = &amdgpu.Inst{Op: op.S_SETPC_B64, Args: in.Args}
	}
	return syntax.Printer{Target: f.Target, Reference: func(o amdgpu.Operand) string {
		if o.Kind == amdgpu.KindBlock {
			return label(o.Block())
		}
		return formatSymbol(f.Symbol(o))
	}}.Append(text, in)
}

// Write writes functions for one processor as a source that llvm-mc assembles. A kernel that has a descriptor gets an
// .amdhsa_kernel block, and its metadata if it has any. Write fails, with a [*machine.Error], on virtual registers,
// pseudo-instructions and branches to blocks that the function lacks.
func Write(w io.Writer, functions ...*amdgpu.Function) error {
	for _, f := range functions {
		if err := f.Validate(); err != nil {
			return err
		}
	}
	// The metadata takes longest, so it starts first.
	parts, errs := make([]bytes.Buffer, len(functions)+1), make([]error, len(functions)+1)
	iter.ForEachIdx(parts, func(i int, _ *bytes.Buffer) {
		if last := len(functions); i == 0 {
			errs[last] = writeMetadata(&parts[last], functions)
		} else {
			errs[i-1] = writeMember(&parts[i-1], functions, i-1)
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	_, err := w.Write(bytes.Join(lo.Map(parts, func(part bytes.Buffer, _ int) []byte { return part.Bytes() }), nil))
	return err
}

func writeMember(text *bytes.Buffer, functions []*amdgpu.Function, i int) error {
	const bytesPerInst, bytesPerFunction = 32, 256
	f := functions[i]
	for in := range flow.UnreachedVGPRs(f) {
		return &machine.Error{Pos: in.Pos, Op: in.Op, Cause: "no s_set_vgpr_msb selects its VGPRs"}
	}
	if first := functions[0].Target; f.Target.String() != first.String() {
		return fmt.Errorf("%s is for %s, but %s is for %s", f.Name, f.Target, functions[0].Name, first)
	}
	if text.Grow(bytesPerInst*f.NumInsts() + bytesPerFunction); i == 0 {
		fmt.Fprintf(text, "\t.amdgcn_target \"amdgcn-amd-amdhsa--%s\"\n", f.Target)
	}
	return writeFunction(text, f, i)
}

func writeFunction(text *bytes.Buffer, f *amdgpu.Function, number int) error {
	name := quoteName(cmp.Or(f.Name, fmt.Sprint("function", number)))
	fmt.Fprintf(text, "\t.text\n\t.globl %s\n", name)
	writeAlignment(text, entryAlignment(f))
	if f.Kind != amdgpu.Fragment {
		fmt.Fprintf(text, "\t.type %s,@function\n", name)
	}
	fmt.Fprintf(text, "%s:\n", name)
	label := func(id amdgpu.BlockID) string { return fmt.Sprintf(".LBB%d_%d", number, id) }
	targets, g := branchTargets(f), flow.NewGraph(f)
	for _, b := range f.Blocks {
		writeAlignment(text, b.Align)
		if targets[b.ID] {
			fmt.Fprintf(text, "%s:\n", label(b.ID))
		}
		for i := range b.Insts {
			in := &b.Insts[i]
			if !takesRoom(in) {
				continue
			}
			line, ok := appendInst(append(text.AvailableBuffer(), '\t'), f, in, label)
			if !ok || !isAssemblable(f.Target, in) {
				cause := fmt.Sprintf("%s is not a machine instruction of %s on physical registers", in, f.Target.Processor())
				return &machine.Error{Pos: in.Pos, Op: in.Op, Cause: cause}
			}
			if target, branches := in.BranchTarget(); branches && g.Position(target) < 0 {
				return &machine.Error{Pos: in.Pos, Op: in.Op, Cause: fmt.Sprintf("%s has no block %s", name, target.Operand())}
			}
			text.Write(append(line, '\n'))
		}
	}
	fmt.Fprintf(text, "\t.size %s, .-%[1]s\n", name)
	if f.Descriptor != nil && f.Kind != amdgpu.Shader {
		writeDescriptor(text, name, f.Target, f.Descriptor)
	}
	return nil
}

// entryAlignment is at least that of each block, so that the padding is the same wherever the function is put.
func entryAlignment(f *amdgpu.Function) int {
	alignment := lo.Ternary(f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Shader, launchAlignment, machine.WordSize)
	for _, b := range f.Blocks {
		alignment = max(alignment, b.Align)
	}
	return alignment
}

func writeAlignment(text *bytes.Buffer, alignment int) {
	if alignment > 0 {
		fmt.Fprintf(text, "\t.p2align %d\n", bits.TrailingZeros(uint(alignment)))
	}
}

func isAssemblable(t *amdgpu.Target, in *amdgpu.Inst) bool {
	return (t.Encodes(in.Op) || in.Op == op.Invalid) &&
		!slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().IsVirtual() || o.Kind == amdgpu.KindStackSlot })
}

func branchTargets(f *amdgpu.Function) map[amdgpu.BlockID]bool {
	targets := map[amdgpu.BlockID]bool{}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				if o.Kind == amdgpu.KindBlock {
					targets[o.Block()] = true
				}
			}
		}
	}
	return targets
}
