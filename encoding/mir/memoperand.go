package mir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// memFlags is in the order in which llc prints them.
var memFlags = [...]struct {
	word string
	flag amdgpu.MemFlags
}{
	{"volatile", amdgpu.MemVolatile}, {"non-temporal", amdgpu.MemNonTemporal},
	{"dereferenceable", amdgpu.MemDereferenceable}, {"invariant", amdgpu.MemInvariant},
	{`"amdgpu-noclobber"`, amdgpu.MemNoClobber}, {`"amdgpu-last-use"`, amdgpu.MemLastUse},
	{`"amdgpu-cooperative"`, amdgpu.MemCooperative}, {`"amdgpu-thread-private"`, amdgpu.MemThreadPrivate},
	{"load", amdgpu.MemLoad}, {"store", amdgpu.MemStore},
}

var pointerNames = [...]string{
	amdgpu.ToUnknown: "unknown-address", amdgpu.ToStack: "stack", amdgpu.ToConstantPool: "constant-pool",
	amdgpu.ToGOT: "got", amdgpu.ToJumpTable: "jump-table",
}

func (r *reader) readMemOperands() []amdgpu.MemOperand {
	if len(r.accesses) == cap(r.accesses) {
		r.accesses = make([]amdgpu.MemOperand, 0, slabSize)
	}
	list := r.accesses[len(r.accesses):]
	for more := true; more; more = r.acceptByte(',') {
		list = append(list, r.memOperand())
	}
	r.accesses = r.accesses[:min(len(r.accesses)+len(list), cap(r.accesses))]
	return slices.Clip(list)
}

// memOperand reads something like "(volatile load (s32) from %ir.p + 4, align 2, !tbaa !3, addrspace 1)".
func (r *reader) memOperand() amdgpu.MemOperand {
	r.expect("(")
	m := amdgpu.MemOperand{Flags: r.memFlags()}
	if !m.Is(amdgpu.MemLoad | amdgpu.MemStore) {
		r.expected(`"load" or "store"`)
	}
	m.Ordering = r.ordering()
	switch {
	case r.at("("):
		m.Type = r.enclosed()
		m.Size = sizeOf(m.Type)
	case !r.accept("unknown-size"):
		m.Size = r.integer()
	}
	if r.accept("from") || r.accept("into") || r.accept("on") {
		m.Pointer = r.pointer()
	}
	for r.acceptByte(',') {
		switch {
		case r.accept("align"):
			m.Align = r.integer()
		case r.accept("basealign"):
			m.BaseAlign = r.integer()
		case r.accept("addrspace"):
			m.Space = amdgpu.AddressSpace(r.integer())
		case m.Notes == "":
			m.Notes = r.balanced(",")
		default:
			m.Notes += ", " + r.balanced(",")
		}
	}
	r.expect(")")
	return m
}

func (r *reader) memFlags() (flags amdgpu.MemFlags) {
	for before := ""; before != r.rest; {
		before = r.rest
		for i := range memFlags {
			if r.accept(memFlags[i].word) {
				flags |= memFlags[i].flag
			}
		}
	}
	return flags
}

func (r *reader) ordering() string {
	start := r.offset()
	if r.accept("syncscope") {
		r.enclosed()
	}
	for slices.Contains([]string{"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}, r.peekWord()) {
		r.word()
	}
	return r.since(start)
}

// sizeOf returns the bytes in a type such as s32, p1 or <4 x s16>, or 0 if it is none of these.
func sizeOf(lowLevelType string) int64 {
	count := int64(1)
	if length, element, isVector := strings.Cut(strings.Trim(lowLevelType, "<>"), " x "); isVector {
		count, _ = strconv.ParseInt(length, 10, 32)
		lowLevelType = element
	}
	bits, _ := strconv.ParseInt(strings.TrimLeft(lowLevelType, "sp"), 10, 32)
	if strings.HasPrefix(lowLevelType, "p") {
		bits = pointerBits(amdgpu.AddressSpace(bits))
	}
	return (count*bits + 7) / 8
}

func pointerBits(space amdgpu.AddressSpace) int64 {
	switch space {
	case amdgpu.RegionSpace, amdgpu.LocalSpace, amdgpu.PrivateSpace, amdgpu.Constant32Space:
		return 32
	case amdgpu.BufferFatPointerSpace:
		return 160
	case amdgpu.BufferResourceSpace:
		return 128
	case amdgpu.BufferStridedPointerSpace:
		return 192
	}
	return 64
}

func (r *reader) pointer() amdgpu.Pointer {
	var p amdgpu.Pointer
	start := r.offset()
	switch kind := slices.Index(pointerNames[:], r.peekWord()); {
	case r.at("%stack."), r.at("%fixed-stack."):
		p = r.stackSlot().Pointer()
	case r.at("%"), r.at("@"):
		p = amdgpu.Pointer{Kind: amdgpu.ToValue, Name: r.name()}
	case r.at("`"):
		p = amdgpu.Pointer{Kind: amdgpu.ToValue, Name: r.balanced(",+-")}
	case r.accept("custom"), r.accept("call-entry"):
		r.balanced(",+")
		p = amdgpu.Pointer{Kind: amdgpu.ToOther, Name: r.since(start)}
	case kind >= 0 && r.word() != "":
		p = amdgpu.PointerKind(kind).Pointer()
	default:
		r.expected("what the address points at")
	}
	return p.Add(r.displacement())
}

func (p *printer) memOperand(m amdgpu.MemOperand) {
	if p.standalone {
		m.Notes = ""
		if m.Kind == amdgpu.ToValue {
			m.Pointer, m.BaseAlign = m.Space.Pointer(), 0
		}
	}
	p.print("(")
	for _, f := range &memFlags {
		if m.Is(f.flag) {
			p.print(f.word, " ")
		}
	}
	if m.Ordering != "" {
		p.print(m.Ordering, " ")
	}
	switch {
	case m.Type != "" && sizeOf(m.Type) == m.Size:
		p.print("(", m.Type, ")")
	case m.Size == 0:
		p.print("unknown-size")
	default:
		p.number("(s", 8*m.Size)
		p.print(")")
	}
	p.pointer(&m)
	p.nonZero(", align ", m.Align)
	p.nonZero(", basealign ", m.BaseAlign)
	if m.Notes != "" {
		p.print(", ", m.Notes)
	}
	p.nonZero(", addrspace ", int64(m.Space))
	p.print(")")
}

func (p *printer) pointer(m *amdgpu.MemOperand) {
	switch {
	case m.Kind == amdgpu.ToUnknown && m.Offset == 0:
		return
	case !m.Is(amdgpu.MemStore):
		p.print(" from ")
	case !m.Is(amdgpu.MemLoad):
		p.print(" into ")
	default:
		p.print(" on ")
	}
	switch {
	case m.Kind == amdgpu.ToStackSlot:
		p.stackSlot(m.Slot)
	case m.Kind == amdgpu.ToValue || int(m.Kind) >= len(pointerNames):
		p.print(m.Name)
	default:
		p.print(pointerNames[m.Kind])
	}
	p.displacement(m.Offset)
}
