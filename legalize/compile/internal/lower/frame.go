package lower

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
)

// StackSlots lays out the function's stack objects, and replaces their names by addresses in a frame.
func StackSlots(f *amdgpu.Function, frame build.Frame) error {
	build.LayOutFrame(f)
	entry := newRewriter(f)
	addresses := map[amdgpu.StackSlot]amdgpu.Operand{}
	for _, slot := range slices.Sorted(maps.Keys(f.Stack)) {
		addresses[slot] = entry.address(frame, f.Stack[slot].Offset)
	}
	placeholder, _ := amdgpu.LookupSpecialReg("private_rsrc")
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			foldSlot(f, in, frame)
			for j, o := range in.Args {
				address, exists := addresses[o.StackSlot()]
				switch {
				case o.Reg() == placeholder:
					in.Args[j].Set(frame.Descriptor.Operand())
				case o.Kind == amdgpu.KindStackSlot && !exists:
					return refuse(in, "the function has no stack object %s", o)
				case o.Kind == amdgpu.KindStackSlot:
					in.Args[j].Set(address)
				}
			}
		}
	}
	return entry.prepend()
}

// address computes a lane's address of a place in the frame. With a buffer, the frame's pointer counts all lanes' bytes.
func (r *rewriter) address(frame build.Frame, offset int64) amdgpu.Operand {
	if frame.Pointer == amdgpu.NoReg {
		return r.Compute(op.S_MOV_B32, imm(offset))
	}
	start := frame.Pointer.Operand()
	if frame.Descriptor != amdgpu.NoReg {
		start = r.Compute(op.S_LSHR_B32, start, imm(int64(bits.TrailingZeros(uint(r.t.WaveSize())))))
	}
	return r.Compute(op.S_ADD_I32, start, imm(offset))
}

// foldSlot puts the address of a slot that an access names into its offset, where that has room.
func foldSlot(f *amdgpu.Function, in *amdgpu.Inst, frame build.Frame) {
	d, access := in.Desc(), in.Desc().Access()
	slot, code, base := in.Arg(arg.SAddr), in.Op, arg.SAddr
	switch {
	case d.IsMUBUF() && access.Buffer == amdgpu.ByOffset && in.Arg(arg.SOffset) == imm(0):
		slot, code, base = in.Arg(arg.VAddr), op.Invalid, arg.SOffset
		for _, family := range [...]op.Code{op.BUFFER_LOAD_DWORD_OFFSET, op.BUFFER_STORE_DWORD_OFFSET} {
			plain, _ := amdgpu.Describe(family).Sized(int(access.Bytes), access.Number == amdgpu.SignedNumber)
			if withOffset, _ := amdgpu.Describe(plain).Related(amdgpu.VectorOffsetForm); withOffset == in.Op {
				code = plain
			}
		}
	case frame.Pointer == amdgpu.NoReg:
		code, _ = d.Related(amdgpu.NoAddressForm)
	}
	offset := in.Arg(arg.Offset).Imm() + f.Stack[slot.StackSlot()].Offset
	if slot.Kind != amdgpu.KindStackSlot || !f.Target.Encodes(code) || offset < 0 || !f.Target.FieldRange(code, arg.Offset).Contains(offset) {
		return
	}
	recast(f, in, code)
	in.SetArg(arg.Offset, imm(offset))
	if frame.Pointer != amdgpu.NoReg {
		in.SetArg(base, frame.Pointer.Operand())
	}
}

// recast changes an instruction's opcode. Operands go to the places of the same name, and the others get their default.
func recast(f *amdgpu.Function, in *amdgpu.Inst, code op.Code) {
	specs := amdgpu.Describe(code).Operands()
	args := f.NewOperands(len(specs))
	for i, spec := range specs {
		if args[i] = in.Arg(spec.Name); args[i].Kind == amdgpu.KindNone {
			args[i] = imm(spec.Default())
		}
	}
	in.Op, in.Args = code, args
}
