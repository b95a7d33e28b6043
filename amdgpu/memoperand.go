package amdgpu

// A MemOperand says what memory an instruction touches.
type MemOperand struct {
	Pointer
	Flags MemFlags
	Size  int64 // in bytes; 0 if unknown
	// Align and BaseAlign are the alignments of the access, and of the pointer without its offset.
	// Where they are 0, Align is the size and BaseAlign is Align.
	Align, BaseAlign int64
	// Type, Ordering and Notes are MIR that siren keeps but does not interpret: a type such as "<2 x s16>",
	// an atomic's scope and ordering such as `syncscope("agent") acquire`, and metadata such as "!tbaa !4".
	Type, Ordering, Notes string
}

// MemFlags say how memory is accessed.
type MemFlags uint16

// The flags of a memory operand.
const (
	MemLoad MemFlags = 1 << iota
	MemStore
	MemVolatile
	MemNonTemporal
	MemDereferenceable // the access cannot fault
	MemInvariant       // nothing writes the memory while the function runs
	MemNoClobber       // nothing in the kernel has written the memory before the access
	MemLastUse
	MemCooperative
	MemThreadPrivate
)

// Is reports whether the access has any of the flags.
func (m *MemOperand) Is(flags MemFlags) bool { return m.Flags&flags != 0 }

// IsOrdered reports whether the access is volatile, or an atomic that other accesses may not pass.
func (m *MemOperand) IsOrdered() bool {
	return m.Is(MemVolatile) || m.Ordering != "" && m.Ordering != "unordered"
}

// Memory returns what is known of the memory that the instruction touches. If that is nothing, it may touch any.
func (in *Inst) Memory() []MemOperand {
	if in.Extra == nil {
		return nil
	}
	return in.Extra.Memory
}

// An AddressSpace is a kind of memory, under LLVM's number for it.
type AddressSpace uint32

// The address spaces.
const (
	FlatSpace AddressSpace = iota // global, local or private: the address decides
	GlobalSpace
	RegionSpace // GDS
	LocalSpace  // LDS
	ConstantSpace
	PrivateSpace // scratch
	Constant32Space
	BufferFatPointerSpace
	BufferResourceSpace
	BufferStridedPointerSpace
)

// A Pointer says what an address points at. The zero value may point anywhere.
type Pointer struct {
	Kind   PointerKind
	Space  AddressSpace
	Slot   StackSlot // for ToStackSlot
	Name   string    // for ToValue and ToOther, as MIR spells it: %ir.p, @table
	Offset int64
}

// A PointerKind says what a [Pointer] is based on.
type PointerKind uint8

// The kinds of pointer.
const (
	ToUnknown   PointerKind = iota
	ToValue                 // a value or a global of the LLVM IR
	ToStackSlot             // an object in [Function.Stack]
	ToStack                 // the area at the stack pointer, where a call's arguments go
	ToConstantPool
	ToGOT
	ToJumpTable
	ToOther // something that is not memory of the program, such as a GWS resource
)

// Space returns the address space of what pointers of this kind point at, or FlatSpace if that varies.
func (k PointerKind) Space() AddressSpace {
	switch k {
	case ToStackSlot, ToStack:
		return PrivateSpace
	case ToConstantPool, ToGOT, ToJumpTable:
		return ConstantSpace
	}
	return FlatSpace
}

// Pointer returns a pointer to the start of the stack, the constant pool, the GOT or the jump table.
func (k PointerKind) Pointer() Pointer { return Pointer{Kind: k, Space: k.Space()} }

// Pointer returns a pointer to the start of the slot.
func (s StackSlot) Pointer() Pointer { return Pointer{Kind: ToStackSlot, Space: PrivateSpace, Slot: s} }

// Pointer returns a pointer to somewhere in the address space.
func (s AddressSpace) Pointer() Pointer { return Pointer{Space: s} }

// Add returns the same pointer, some bytes further on.
func (p Pointer) Add(offset int64) Pointer {
	p.Offset += offset
	return p
}

// IsDereferenceable reports whether size bytes at the pointer are known to exist:
// they lie within a stack object, or within an access of the function that is marked [MemDereferenceable].
func (f *Function) IsDereferenceable(p Pointer, size int64) bool {
	within := func(start, length int64) bool {
		return size >= 0 && p.Offset >= start && size <= length-(p.Offset-start)
	}
	if p.Kind != ToValue {
		object, found := f.Stack[p.Slot]
		return p.Kind == ToStackSlot && found && within(0, object.Size)
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			for _, m := range b.Insts[i].Memory() {
				if m.Is(MemDereferenceable) && m.Kind == ToValue && m.Name == p.Name && within(m.Offset, m.Size) {
					return true
				}
			}
		}
	}
	return false
}
