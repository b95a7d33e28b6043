package build

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// Expand replaces, in the whole function, the pseudo-instructions that outlive register allocation: copies, spills,
// wide moves, the terminator forms of scalar operations, whole-wave and indexed accesses, PC-relative addresses and
// returns. It leaves any other, and those on virtual registers. If one fails, it stays, and so do those after it.
func (b *Builder) Expand() error {
	if err := b.Function.Validate(); err != nil {
		return err
	}
	current := b.Block
	for _, block := range b.Function.Blocks {
		b.Block = &amdgpu.Block{Insts: make([]amdgpu.Inst, 0, len(block.Insts))}
		for i := range block.Insts {
			b.expandOrKeep(&block.Insts[i])
		}
		block.Insts = b.Block.Insts
	}
	b.Block = current
	return b.err
}

func (b *Builder) expandOrKeep(in *amdgpu.Inst) {
	start := len(b.Block.Insts)
	isVirtual := func(o amdgpu.Operand) bool { return o.Reg().IsVirtual() }
	isCandidate := b.err == nil && len(in.Args) >= len(in.Desc().Operands()) && !slices.ContainsFunc(in.Args, isVirtual)
	if !isCandidate || !b.expand(in) || b.err != nil {
		if isCandidate && b.err != nil {
			b.err = fmt.Errorf("expanding %s: %w", in, b.err)
		}
		b.Block.Insts = append(b.Block.Insts[:start], *in)
		return
	}
	b.keepImplicit(in, start)
	for i := start; i < len(b.Block.Insts); i++ {
		b.Block.Insts[i].Flags |= in.Flags & amdgpu.Bundled
	}
	if start < len(b.Block.Insts) {
		b.Block.Insts[start].Pos = in.Pos
		b.Block.Insts[start].Flags |= amdgpu.Rewritten
	}
}

// keepImplicit moves the registers that a compiler has added to a pseudo-instruction onto the end of its expansion.
func (b *Builder) keepImplicit(in *amdgpu.Inst, start int) {
	d, t := in.Desc(), b.target()
	var added []amdgpu.Operand
	for _, o := range in.Args[len(d.Operands()):] {
		isDeclared := slices.ContainsFunc(slices.Concat(d.ImplicitDefs(t), d.ImplicitUses(t)), o.Reg().Overlaps)
		if o.Is(amdgpu.Implicit) && !isDeclared && !amdgpu.EXEC.Overlaps(o.Reg()) {
			added = append(added, o.Value().With(o.Flags&^amdgpu.Killed))
		}
	}
	switch end := len(b.Block.Insts); {
	case added == nil:
	case end > start:
		b.Block.Insts[end-1].Args = append(b.Block.Insts[end-1].Args, added...)
	default:
		b.put(b.Function.NewInst(op.KILL, added...))
	}
}

// expand reports whether it knows the instruction.
func (b *Builder) expand(in *amdgpu.Inst) bool {
	defer b.sequence(in.Args...)()
	t, args, exec := b.target(), in.Args, b.target().EXEC().Operand()
	if code, ok := renamed(in.Op); ok {
		b.Emit(code, args[:len(in.Desc().Operands())]...)
		return true
	}
	switch in.Op {
	case op.COPY, op.WWM_COPY, op.S_MOV_B64_IMM_PSEUDO, op.V_MOV_B64_PSEUDO, op.AV_MOV_B32_IMM_PSEUDO, op.AV_MOV_B64_IMM_PSEUDO:
		b.Copy(args[0], args[1])
	case op.SI_INIT_M0:
		b.Copy(amdgpu.M0.Operand(), args[0])
	case op.V_CNDMASK_B64_PSEUDO:
		b.Select(args[0], args[3], args[2], args[1])
	case op.V_SET_INACTIVE_B32: // runs in every lane, and its last operand is the mask of the active ones
		b.legal(op.V_CNDMASK_B32_e64, args[0], args[2], args[1], args[3])
	case op.V_MOV_B64_DPP_PSEUDO:
		b.expandDPP(args)
	case op.ENTER_STRICT_WWM:
		b.Emit(t.ForWave(op.S_OR_SAVEEXEC_B32, op.S_OR_SAVEEXEC_B64), args[0], args[1])
	case op.ENTER_STRICT_WQM:
		b.Copy(args[0], exec)
		b.Emit(t.ForWave(op.S_WQM_B32, op.S_WQM_B64), exec, exec)
	case op.EXIT_STRICT_WWM, op.EXIT_STRICT_WQM:
		b.Copy(args[0], args[1])
	case op.SI_RETURN:
		b.Emit(op.S_SETPC_B64_return, returnAddress())
	case op.S_GETPC_B64_pseudo:
		b.getPC(args[0].Value())
	case op.SI_PC_ADD_REL_OFFSET:
		b.expandAddress(args[0].Value(), args[1], args[2])
	default:
		return b.expandFamily(in)
	}
	return true
}

// renamed returns the machine instruction that a pseudo-instruction is in all but name.
func renamed(code op.Code) (op.Code, bool) {
	switch code {
	case op.SI_SPILL_S32_TO_VGPR:
		return op.V_WRITELANE_B32, true
	case op.SI_RESTORE_S32_FROM_VGPR:
		return op.V_READLANE_B32, true
	case op.S_MUL_U64_U32_PSEUDO, op.S_MUL_I64_I32_PSEUDO:
		return op.S_MUL_U64, true
	}
	return amdgpu.Describe(code).Related(amdgpu.NonTerminatorForm)
}

// expandFamily expands the pseudo-instructions that exist for each width of register.
func (b *Builder) expandFamily(in *amdgpu.Inst) bool {
	const indexSource0, indexResult = 1, 8 // the operands that s_set_gpr_idx_on indexes
	family, _ := in.Desc().Related(amdgpu.NarrowestForm)
	switch args := in.Args; {
	case in.Desc().IsSpill() && in.Desc().Access().Kind != amdgpu.NoAccess:
		b.expandSpill(in)
	case family == op.V_INDIRECT_REG_WRITE_MOVREL_B32_V1:
		b.writeIndexed(op.V_MOVRELD_B32_e32, args[0], args[2], args[3])
	case family == op.S_INDIRECT_REG_WRITE_MOVREL_B32_V1:
		b.writeIndexed(op.S_MOVRELD_B32, args[0], args[2], args[3])
	case family == op.S_INDIRECT_REG_WRITE_MOVREL_B64_V1:
		b.writeIndexed(op.S_MOVRELD_B64, args[0], args[2], args[3])
	case family == op.V_INDIRECT_REG_WRITE_GPR_IDX_B32_V1:
		b.indexing(args[3], indexResult, func() { b.writeIndexed(op.V_MOV_B32_indirect_write, args[0], args[2], args[4]) })
	case family == op.V_INDIRECT_REG_READ_GPR_IDX_B32_V1:
		b.indexing(args[2], indexSource0, func() {
			b.Emit(op.V_MOV_B32_indirect_read, args[0], b.element(args[1], args[3]), plain(args[1]).With(amdgpu.Implicit))
		})
	default:
		return false
	}
	return true
}

// element returns the part of a vector from which an index counts.
func (b *Builder) element(vector, number amdgpu.Operand) amdgpu.Operand {
	piece, ok := amdgpu.NumberedSubReg(number.Imm())
	if number.Kind == amdgpu.KindSubReg {
		piece, ok = number.Sub, true
	}
	if !ok || vector.Reg().Sub(piece) == amdgpu.NoReg {
		b.illegal("%s has no part %s", vector, number)
	}
	return vector.Value().Part(piece).With(amdgpu.Undef)
}

func (b *Builder) writeIndexed(code op.Code, vector, value, number amdgpu.Operand) {
	whole := vector.Value().With(amdgpu.Implicit)
	in := b.Function.NewInst(code, b.element(vector, number), plain(value), whole.With(amdgpu.Def), whole.With(amdgpu.Undef))
	in.Extra = &amdgpu.Extra{Ties: []amdgpu.Tie{{Def: 2, Use: 3}}}
	b.put(in)
}

func (b *Builder) indexing(index amdgpu.Operand, operands int64, access func()) {
	b.Emit(op.S_SET_GPR_IDX_ON, plain(index), imm(operands))
	access()
	b.Emit(op.S_SET_GPR_IDX_OFF)
}

func (b *Builder) expandDPP(args []amdgpu.Operand) {
	const firstControl, numControls = 3, 4
	dst, old, src := args[0].Value(), plain(args[1]), plain(args[2])
	halves := []amdgpu.SubReg{amdgpu.Dwords(0, 1), amdgpu.Dwords(1, 1)}
	b.inPieces(dst, halves, []amdgpu.Operand{src}, func(to amdgpu.Operand, half amdgpu.SubReg) {
		b.Emit(op.V_MOV_B32_dpp, append([]amdgpu.Operand{to, old.Part(half), src.Part(half)}, args[firstControl:][:numControls]...)...)
	})
}

func (b *Builder) getPC(dst amdgpu.Operand) {
	b.Emit(op.S_GETPC_B64, dst)
	if high := dst.Part(amdgpu.Dwords(1, 1)); b.target().HasExtra(feature.GetPCZeroExtends) {
		b.Emit(op.S_SEXT_I32_I16, high, high) // the processor extends its 48 bits with zeros
	}
}

// expandAddress adds a symbol's distance to the PC. The linker measures that from the literal, not from the PC that
// was read, so each symbol's offset grows by the bytes between the two.
func (b *Builder) expandAddress(dst, low, high amdgpu.Operand) {
	f, start := b.Function, len(b.Block.Insts)
	b.getPC(dst)
	distance := int64(len(b.Block.Insts)-start-1) * dwordSize
	for i, code := range [...]op.Code{op.S_ADD_U32, op.S_ADDC_U32} {
		half := dst.Part(amdgpu.Dwords(i, 1))
		in := f.Build(code, half, half, [...]amdgpu.Operand{low, high}[i])
		if addend := in.Arg(arg.Src1); addend.Kind == amdgpu.KindSymbol {
			symbol := f.Symbol(addend)
			symbol.Offset += distance + dwordSize
			in.SetArg(arg.Src1, f.NewSymbol(symbol))
		}
		distance += int64(f.Target.Size(&in))
		b.put(in)
	}
	if f.IsMIR && b.err == nil {
		b.bundle(start, dst)
	}
}

// bundle keeps LLVM from moving anything between the instructions from start on, which read only what they write.
func (b *Builder) bundle(start int, result amdgpu.Operand) {
	const written, readInside = amdgpu.Implicit | amdgpu.Def, amdgpu.Implicit | amdgpu.Internal
	scc := amdgpu.SCC.Operand()
	for i := start; i < len(b.Block.Insts); i++ {
		in := &b.Block.Insts[i]
		in.Flags |= amdgpu.Bundled
		in.SetArg(arg.Src0, in.Arg(arg.Src0).With(amdgpu.Internal))
		if in.Op == op.S_ADDC_U32 {
			in.Args = append(in.Args, scc.With(readInside))
		}
	}
	b.Block.Insts = slices.Insert(b.Block.Insts, start, b.Function.NewInst(op.BUNDLE, result.With(written), scc.With(written)))
}
