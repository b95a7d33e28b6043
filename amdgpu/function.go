package amdgpu

import (
	"fmt"
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
)

// A Function is a kernel, a callable function or a fragment of code. It needs a Target, and blocks that come from
// [Function.NewBlock] or [Function.InsertBlock]. Calls that return no error take that for granted; see [Function.Validate].
type Function struct {
	Name   string
	Target *Target
	Kind   FunctionKind
	Pos    diag.Pos
	Blocks []*Block // in layout order; execution starts in the first
	// Descriptor is nil unless the input declares the registers of a kernel.
	Descriptor *KernelDescriptor
	// Provided is what a compiler has settled of a kernel's launch while there is no Descriptor yet. See [Function.Launch].
	Provided *launch.Descriptor
	// IsSSA says that each virtual register is written once, and that the write dominates its reads. See [Function.Stage].
	IsSSA bool
	// IsMIR says that the function is a compiler's, and so bound by some rules that an assembler does not have.
	IsMIR bool
	// Attributes are those of the IR function, as MIR has them.
	Attributes string
	// Stack holds the objects of the function's frame.
	Stack map[StackSlot]StackObject
	// Callee is nil, or set by a reader. It returns the function of the same input that one of this function's calls
	// or tail calls reaches, and nil if there is none.
	Callee func(*Inst) *Function
	// Link is the register in which a callable function gets its return address, or NoReg where that is not known.
	Link Reg

	classes     []RegClass // of each virtual register
	symbols     []Symbol
	arena       []Operand
	outgrown    int // how many operands lie in earlier arenas
	nextBlock   BlockID
	spareBlocks []*Block // see [Function.Recycle]
}

// A FunctionKind says how a function is entered, and so what may be in flight at its start.
type FunctionKind uint8

// The kinds of function.
const (
	Fragment FunctionKind = iota // code of unknown origin
	Kernel                       // launched by the hardware, for compute
	Shader                       // launched by the hardware, for graphics
	Callable                     // called by other code
)

// A BlockID identifies a block within its function, wherever the block moves.
type BlockID int32

// A Block is a run of instructions that is entered only at its start. It may have several branches at its end.
type Block struct {
	ID    BlockID
	Label string // its name in assembly, if it has one
	Pos   diag.Pos
	Align int // of its first instruction, in bytes: a power of two, or 0 for none
	Insts []Inst
	// Succs lists the successors where the source states them, as MIR does, or where they were worked out for an
	// indirect jump. Where it is nil, the branches and the layout decide.
	Succs []BlockID
	// LiveIns lists the physical registers that hold a value on entry, where the source states them.
	LiveIns []Reg
	// Subroutine is set where the block takes a return address, by a call or s_getpc_b64, for code that other callers
	// share. It has the blocks of that code, and for those that return, which of their Succs they take for this caller.
	// A block that cannot run for this caller takes none.
	Subroutine map[BlockID][]BlockID
}

// maxAlign is far above a page, and keeps padding small.
const maxAlign = 1 << 20

// Validate reports whether the function has a target and sound blocks. Its instructions are for package verify to judge.
func (f *Function) Validate() error {
	if f.Target == nil || f.Target.waveSize == 0 {
		return ErrNoTarget
	}
	seen := make([]bool, f.nextBlock)
	for position, b := range f.Blocks {
		switch {
		case b == nil || b.ID < 0 || b.ID >= f.nextBlock || seen[b.ID]:
			return fmt.Errorf("block %d of %s was not made by NewBlock, or stands twice", position, f.Name)
		case b.Align < 0 || b.Align > maxAlign || b.Align&(b.Align-1) != 0:
			return fmt.Errorf("block %d of %s cannot be aligned to %d bytes", position, f.Name, b.Align)
		}
		seen[b.ID] = true
	}
	return nil
}

// Launch returns what the launch of a kernel provides, or nil if that is not known.
func (f *Function) Launch() *launch.Descriptor {
	if f.Descriptor != nil && f.Descriptor.Launch != nil {
		return f.Descriptor.Launch
	}
	return f.Provided
}

// NewBlock appends an empty block.
func (f *Function) NewBlock() *Block { return f.InsertBlock(len(f.Blocks)) }

// InsertBlock adds an empty block at a position in the layout. Blocks get their IDs in the order of creation, from 0.
func (f *Function) InsertBlock(position int) *Block {
	var b *Block
	if last := len(f.spareBlocks) - 1; last >= 0 {
		b, f.spareBlocks = f.spareBlocks[last], f.spareBlocks[:last]
	} else {
		b = new(Block)
	}
	*b = Block{ID: f.nextBlock}
	f.nextBlock++
	f.Blocks = slices.Insert(f.Blocks, min(max(position, 0), len(f.Blocks)), b)
	return b
}

// NumBlockIDs returns one more than the highest block ID.
func (f *Function) NumBlockIDs() int { return int(f.nextBlock) }

// NumInsts returns the number of instructions.
func (f *Function) NumInsts() int {
	count := 0
	for _, b := range f.Blocks {
		count += len(b.Insts)
	}
	return count
}

// NewVirtual returns a new virtual register of a class.
func (f *Function) NewVirtual(class RegClass) Reg {
	f.classes = append(f.classes, class)
	return Virtual(len(f.classes) - 1)
}

// NumVirtuals returns one more than the highest number of a virtual register.
func (f *Function) NumVirtuals() int { return len(f.classes) }

// Class returns the class of a virtual register, and NoClass for any other.
func (f *Function) Class(r Reg) RegClass {
	if !r.IsVirtual() || r.Number() >= len(f.classes) {
		return NoClass
	}
	return f.classes[r.Number()]
}

// SetClass changes the class of one of the function's virtual registers.
func (f *Function) SetClass(r Reg, class RegClass) {
	if r.IsVirtual() && r.Number() < len(f.classes) {
		f.classes[r.Number()] = class
	}
}

// Banks returns the banks that a register operand may lie in, and 0 for any other operand.
func (f *Function) Banks(o Operand) Bank {
	if r := o.Reg(); r.IsVirtual() {
		return f.Class(r).Banks()
	}
	return o.Reg().Bank()
}

// Bits returns the width of a register operand, and 0 for any other.
func (f *Function) Bits(o Operand) int {
	switch r := o.Reg(); {
	case !r.IsVirtual():
		return r.Bits()
	case o.Sub != Whole:
		return o.Sub.Bits()
	default:
		return f.Class(r).Bits()
	}
}

// Clone returns a copy that shares nothing mutable with the function.
func (f *Function) Clone() *Function {
	clone := *f
	clone.classes, clone.symbols, clone.arena, clone.spareBlocks = slices.Clone(f.classes), slices.Clone(f.symbols), nil, nil
	if f.Descriptor != nil {
		descriptor := *f.Descriptor
		clone.Descriptor = &descriptor
	}
	clone.Stack = maps.Clone(f.Stack)
	clone.Blocks = make([]*Block, len(f.Blocks))
	for i, b := range f.Blocks {
		block := *b
		block.Succs, block.LiveIns, block.Insts = slices.Clone(b.Succs), slices.Clone(b.LiveIns), slices.Clone(b.Insts)
		block.Subroutine = maps.Clone(b.Subroutine)
		for j := range block.Insts {
			if in := &block.Insts[j]; in.Extra == nil {
				in.Args = append(clone.NewOperands(len(in.Args))[:0], in.Args...)
			} else {
				*in = in.Clone()
			}
		}
		clone.Blocks[i] = &block
	}
	return &clone
}
