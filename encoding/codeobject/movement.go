package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

// A slot is one of the places that lie between two instructions, in their order.
type slot uint8

const (
	afterPrevious slot = iota // added at the end of a block, where a branch to the next does not run it
	filling                   // keeps what follows aligned
	atLabel                   // added before an instruction, where a branch to that does run it
	inPlace                   // the instruction itself
)

// A spot is a slot at an offset in the original file.
type spot struct {
	offset uint64
	slot   slot
}

func (s spot) compare(other spot) int {
	return cmp.Or(cmp.Compare(s.offset, other.offset), cmp.Compare(s.slot, other.slot))
}

// A splice replaces some bytes of code.
type splice struct {
	removed int
	added   []byte
}

// An anchor is a place in code whose address matters.
type anchor struct {
	offset, alignment uint64
	// entry, if not 0, is the start of a kernel that preloads its arguments, whose waves may start here instead.
	entry uint64
}

// A movement says where the bytes of a section of code go.
type movement struct {
	section *elf.Section
	code    []byte
	anchors []anchor // by offset
	edits   map[spot]splice

	// The edits and the filling, in order, and how much the code has grown after each.
	spots   []spot
	splices []splice
	growths []int64
}

// plan lays the section out. It returns the entry of a kernel whose second entry cannot stay, or 0.
func (m *movement) plan() (stuck uint64) {
	edits := slices.SortedFunc(maps.Keys(m.edits), spot.compare)
	m.spots, m.splices, m.growths = nil, nil, nil
	for _, a := range m.anchors {
		at := spot{a.offset, filling}
		for ; len(edits) > 0 && edits[0].compare(at) < 0; edits = edits[1:] {
			m.add(edits[0], m.edits[edits[0]])
		}
		if a.entry == 0 {
			m.add(at, splice{added: nops(uint64(-m.growth()) % a.alignment)})
		} else if excess := m.growth() - m.shift(spot{a.entry, atLabel}); excess != 0 && !m.dropPadding(a.offset, excess) {
			return a.entry
		}
	}
	for _, at := range edits {
		m.add(at, m.edits[at])
	}
	return 0
}

func nops(size uint64) []byte {
	const nop = 0xbf800000 // on every processor
	return bytes.Repeat(binary.LittleEndian.AppendUint32(nil, nop), int(size/machine.WordSize))
}

// dropPadding removes bytes before an offset, if they are s_nop or s_code_end and no edit lies among them.
func (m *movement) dropPadding(end uint64, size int64) bool {
	start := end - uint64(size)
	if size < 0 || start < m.section.Offset || start > end || len(m.spots) > 0 && m.spots[len(m.spots)-1].compare(spot{start, filling}) > 0 {
		return false
	}
	padding := m.code[start-m.section.Offset:][:size]
	if disasm.Unpadded(padding) > 0 || binary.LittleEndian.Uint32(padding) == 0 { // which may be a literal
		return false
	}
	m.add(spot{start, filling}, splice{removed: int(size)})
	return true
}

func (m *movement) add(at spot, s splice) {
	if s.removed > 0 || len(s.added) > 0 {
		m.spots, m.splices = append(m.spots, at), append(m.splices, s)
		m.growths = append(m.growths, m.growth()+int64(len(s.added)-s.removed))
	}
}

func (m *movement) growth() int64 { return lo.LastOrEmpty(m.growths) }

// shift returns how far a spot moves. One in removed padding goes to the end of that.
func (m *movement) shift(at spot) int64 {
	before := sort.Search(len(m.spots), func(i int) bool { return m.spots[i].compare(at) >= 0 })
	if before == 0 {
		return 0
	}
	if last := m.spots[before-1]; last.slot == filling {
		return m.growths[before-1] + max(int64(last.offset+uint64(m.splices[before-1].removed)-at.offset), 0)
	}
	return m.growths[before-1]
}

func (m *movement) offsetOf(address uint64) uint64 {
	return address - m.section.Addr + m.section.Offset
}

func (m *movement) addressOf(offset uint64) uint64 { return offset - m.section.Offset + m.section.Addr }

// appendCode appends the section with its edits.
func (m *movement) appendCode(data []byte) []byte {
	done := uint64(0)
	for i, at := range m.spots {
		start := max(at.offset-m.section.Offset, done)
		data = append(append(data, m.code[done:start]...), m.splices[i].added...)
		done = start + uint64(m.splices[i].removed)
	}
	return append(data, m.code[done:]...)
}

// A layout is the movements of all sections of code, in the order of their offsets.
type layout struct {
	movements []*movement
	// What follows a section moves by a multiple of this, so that all alignments hold, in the file and in memory.
	granule  uint64
	isLinked bool
}

func (l *layout) room(m *movement) int64 {
	return (max(m.growth(), 0) + int64(l.granule) - 1) / int64(l.granule) * int64(l.granule)
}

func (l *layout) movementOf(s *elf.Section) *movement {
	if s == nil || !isCode(s) {
		return nil
	}
	if m := l.movementAt(s.Offset); m != nil && m.section == s {
		return m
	}
	return nil
}

// movementAt returns nil for an offset that is not in code.
func (l *layout) movementAt(offset uint64) *movement {
	i := sort.Search(len(l.movements), func(i int) bool { return l.movements[i].section.Offset > offset })
	if i == 0 || offset-l.movements[i-1].section.Offset >= l.movements[i-1].section.Size {
		return nil
	}
	return l.movements[i-1]
}

// offset returns the new place of an offset in the file. For the end of something, the slot is filling.
func (l *layout) offset(offset uint64, in slot) uint64 {
	return l.moved(offset, in, func(s *elf.Section) uint64 { return s.Offset })
}

// address is like offset, for an address in a linked object.
func (l *layout) address(address uint64, in slot) uint64 {
	return l.moved(address, in, func(s *elf.Section) uint64 { return s.Addr })
}

func (l *layout) moved(place uint64, in slot, startOf func(*elf.Section) uint64) uint64 {
	var shift int64
	for _, m := range l.movements {
		switch start := startOf(m.section); {
		case place == start+m.section.Size && in == filling:
			shift += m.growth()
		case place >= start+m.section.Size:
			shift += l.room(m)
		case place >= start:
			shift += m.shift(spot{place - start + m.section.Offset, in})
		}
	}
	return place + uint64(shift)
}

// within returns the new value of an address that is known to belong to a section, even if it lies at its end.
func (l *layout) within(s *elf.Section, address uint64, in slot) uint64 {
	start := s.Addr
	if l.isLinked && s.Flags&elf.SHF_ALLOC != 0 {
		start = l.address(start, atLabel)
	}
	if m := l.movementOf(s); m != nil && int64(address-s.Addr) >= 0 {
		address += uint64(m.shift(spot{m.offsetOf(address), in}))
	}
	return address - s.Addr + start
}
