// Package build emits the short sequences that every compiler needs, in the best form that the target has:
// copies, constants, selects, compares, additions, returns and spills. It also expands pseudo-instructions.
//
// A destination may be a physical or a virtual register. The sequences leave SCC and VCC alone unless those are
// their destination. They are legal, but hold no waits: package hazard adds those.
package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

const dwordBits, qwordBits, halfBits, dwordSize = 32, 64, 16, 4

// The errors that a [Builder] wraps.
var (
	ErrNoScratch = flow.ErrNoScratch
	ErrIllegal   = errors.New("no legal sequence")
)

// A Builder appends instructions to a block. A call that fails appends nothing, and neither does any call after it,
// so one check of [Builder.Err] at the end is enough.
//
// To insert in the middle of a block, build into a Block of no function, and hand its Insts to an edit.Plan.
type Builder struct {
	Function *amdgpu.Function
	Block    *amdgpu.Block
	// Scratch lists physical registers, or tuples of them, that any sequence may overwrite.
	// In a function that is in SSA form, or for a virtual destination, new virtual registers serve instead.
	Scratch []amdgpu.Reg
	Frame   Frame
	// Pos is given to each new instruction, and comes back in the findings and errors about it. Its meaning is the caller's.
	Pos diag.Pos

	depth     int          // of sequences within sequences
	busy      []amdgpu.Reg // the operands and temporaries of those sequences
	isVirtual bool
	err       error
}

// New returns a builder that appends to a new block at the end of a function.
func New(f *amdgpu.Function) *Builder { return &Builder{Function: f, Block: f.NewBlock()} }

// Err returns the first failure.
func (b *Builder) Err() error { return b.err }

// NewBlock adds a block after the current one, and goes on in it.
func (b *Builder) NewBlock() *amdgpu.Block {
	b.Block = b.Function.InsertBlock(slices.Index(b.Function.Blocks, b.Block) + 1)
	return b.Block
}

// NewReg returns a new virtual register of a bank and a width.
func (b *Builder) NewReg(bank amdgpu.Bank, bits int) amdgpu.Operand {
	class := b.target().ClassFor(bank, bits)
	if class == amdgpu.NoClass {
		b.illegal("there is no such register of %d bits", bits)
	}
	return b.Function.NewVirtual(class).Operand()
}

// NewMask returns a new virtual register for a lane mask.
func (b *Builder) NewMask() amdgpu.Operand {
	return b.Function.NewVirtual(b.target().LaneMaskClass()).Operand()
}

// Emit appends one instruction, whose controls may be left out as for [amdgpu.Function.Build].
// It checks the opcode and the number of operands, and leaves the operands themselves to package legalize.
func (b *Builder) Emit(code op.Code, operands ...amdgpu.Operand) {
	in := b.Function.Build(code, operands...)
	d := in.Desc()
	isExtra := func(o amdgpu.Operand) bool { return !o.Is(amdgpu.Implicit) && !d.IsVariadic() && !d.IsCall() }
	switch {
	case !b.target().Supports(code):
		b.illegal("%s has no %s", b.target().Processor(), code)
	case slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindNone }):
		b.illegal("%s needs more than %d operands", code, len(operands))
	case slices.ContainsFunc(in.Args[len(d.Operands()):], isExtra):
		b.illegal("%s takes fewer than %d operands", code, len(operands))
	}
	b.put(in)
}

// Compute is Emit with new virtual registers for the results. It returns the first.
func (b *Builder) Compute(code op.Code, sources ...amdgpu.Operand) amdgpu.Operand {
	d := amdgpu.Describe(code)
	var results []amdgpu.Operand
	for i := range d.NumResults() {
		class := d.Operands()[i].Class(b.target())
		if d.IsVALU() && class.Banks() == amdgpu.ScalarBank && (d.IsCompare() || i > 0) {
			class = b.target().LaneMaskClass()
		}
		results = append(results, b.Function.NewVirtual(b.narrow(class, class.Banks())).Operand())
	}
	if len(results) == 0 || b.Function.Class(results[0].Reg()) == amdgpu.NoClass {
		b.illegal("%s has no result of a known class: use Emit", code)
		return amdgpu.NoReg.Operand()
	}
	b.Emit(code, append(results, sources...)...)
	return results[0]
}

// Accessing says what memory the last instruction touches.
func (b *Builder) Accessing(memory ...amdgpu.MemOperand) {
	b.amendLast(func(in *amdgpu.Inst) {
		if in.Extra == nil {
			in.Extra = new(amdgpu.Extra)
		}
		in.Extra.Memory = memory
	})
}

// narrow returns the allocatable part of a class in one of some banks, where VGPRs come first and SGPRs last.
func (b *Builder) narrow(class amdgpu.RegClass, banks amdgpu.Bank) amdgpu.RegClass {
	for _, bank := range [...]amdgpu.Bank{amdgpu.VGPRBank, amdgpu.AGPRBank, amdgpu.ScalarBank} {
		if banks&bank != 0 {
			return b.target().ClassFor(bank, class.Bits()).Intersect(class)
		}
	}
	return amdgpu.NoClass
}

// Return ends a kernel or a shader, or returns from any other function to the address in s[30:31].
// results are the physical registers that hold what it returns.
func (b *Builder) Return(results ...amdgpu.Reg) {
	code, operands := op.S_SETPC_B64_return, []amdgpu.Operand{returnAddress()}
	if kind := b.Function.Kind; kind == amdgpu.Kernel || kind == amdgpu.Shader {
		code, operands = op.S_ENDPGM, []amdgpu.Operand{imm(0)}
	}
	for _, r := range results {
		operands = append(operands, r.Operand().With(amdgpu.Implicit))
	}
	b.Emit(code, operands...)
}

func returnAddress() amdgpu.Operand { return amdgpu.SGPR(30, 2).Operand().With(amdgpu.Undef) }

func (b *Builder) target() *amdgpu.Target { return b.Function.Target }

func (b *Builder) illegal(format string, args ...any) { b.fail(ErrIllegal, format, args...) }

func (b *Builder) fail(kind error, format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
	}
}

func (b *Builder) requireBlock() {
	if b.Block == nil {
		b.Block = new(amdgpu.Block)
		b.illegal("the builder has no block")
	}
}

func (b *Builder) put(in amdgpu.Inst) {
	if b.requireBlock(); b.err == nil {
		in.Pos = cmp.Or(in.Pos, b.Pos)
		b.Block.Insts = append(b.Block.Insts, in)
	}
}

func (b *Builder) amendLast(amend func(*amdgpu.Inst)) {
	if b.err == nil && len(b.Block.Insts) > 0 {
		amend(&b.Block.Insts[len(b.Block.Insts)-1])
	}
}

// sequence starts a run of instructions on some operands, and returns what ends it. A run that fails is taken back.
func (b *Builder) sequence(operands ...amdgpu.Operand) (end func()) {
	b.requireBlock()
	length, busy := len(b.Block.Insts), len(b.busy)
	for _, o := range operands {
		b.busy = append(b.busy, o.Reg())
	}
	if b.depth++; b.depth == 1 {
		b.isVirtual = b.Function.IsSSA || slices.ContainsFunc(b.busy, amdgpu.Reg.IsVirtual)
	}
	return func() {
		b.depth, b.busy = b.depth-1, b.busy[:busy]
		if b.err != nil {
			b.Block.Insts = b.Block.Insts[:length]
		}
	}
}

// temp returns a register that is free until the innermost sequence ends.
func (b *Builder) temp(class amdgpu.RegClass) amdgpu.Operand {
	if b.isVirtual {
		return b.Function.NewVirtual(class).Operand()
	}
	for _, tuple := range b.Scratch {
		for first := range tuple.Dwords() {
			if r := tuple.Slice(first, class.Bits()/dwordBits); class.Contains(r) && !slices.ContainsFunc(b.busy, r.Overlaps) {
				b.busy = append(b.busy, r)
				return r.Operand()
			}
		}
	}
	b.fail(ErrNoScratch, "the sequence needs another register of class %s", class)
	return amdgpu.NoReg.Operand()
}

// reusing returns a register for a value that o can hold meanwhile: o itself, unless registers are written only once.
func (b *Builder) reusing(o amdgpu.Operand) amdgpu.Operand {
	if b.isVirtual {
		return b.NewReg(b.bank(o), b.Function.Bits(o))
	}
	return o
}

func (b *Builder) tempVGPR() amdgpu.Operand {
	return b.temp(b.target().ClassFor(amdgpu.VGPRBank, dwordBits))
}

// legal appends an instruction, after moving into temporaries the sources that it cannot take as they are.
func (b *Builder) legal(code op.Code, operands ...amdgpu.Operand) {
	defer b.sequence(operands...)()
	f := b.Function
	in := f.Build(code, operands...)
	d := in.Desc()
	specs := d.Operands()
	// What is wrong in itself goes first, since moving it may relieve the constant bus too.
	for _, anyFault := range [...]bool{false, true} {
		for i := d.NumResults(); i < len(specs); i++ {
			fault := f.OperandFault(&in, i, in.Args[i])
			isShared := fault == amdgpu.ConstantBus || fault == amdgpu.SecondLiteral
			banks := b.target().OperandBanks(d, &specs[i])
			canMove := fault != amdgpu.WrongWidth && (banks&amdgpu.VectorBanks != 0 || d.IsSALU())
			if fault != amdgpu.Legal && specs[i].Role == amdgpu.RoleSource && canMove && (anyFault || !isShared) {
				moved := b.temp(b.narrow(specs[i].Class(b.target()), banks))
				b.Copy(moved, in.Args[i])
				in.Args[i].Set(moved)
			}
		}
	}
	if !b.target().Supports(code) {
		b.illegal("%s has no %s", b.target().Processor(), code)
	}
	for i := range specs {
		if f.OperandFault(&in, i, in.Args[i]) != amdgpu.Legal {
			b.illegal("%s cannot take %s for %s on %s", code, in.Args[i], specs[i].Name, b.target().Processor())
		}
	}
	b.put(in)
}

// fits reports whether the target has an opcode, and each operand may stand in its place.
func (b *Builder) fits(code op.Code, operands ...amdgpu.Operand) bool {
	d := amdgpu.Describe(code)
	for i, o := range operands {
		if b.Function.PlaceFault(d, &d.Operands()[i], o) != amdgpu.Legal {
			return false
		}
	}
	return b.target().Supports(code)
}

func imm(value int64) amdgpu.Operand { return amdgpu.Imm(value) }

// plain returns an operand without its modifiers, and without the notes that hold only where it stood.
func plain(o amdgpu.Operand) amdgpu.Operand { return o.Value().With(o.Flags & amdgpu.Undef) }
