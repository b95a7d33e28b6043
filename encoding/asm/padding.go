package asm

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/internal/align"
	"github.com/siren/siren/encoding/internal/disasm"
)

// A gap is room among code that a directive makes. It may take up some of what an edit adds before it.
type gap struct {
	section    int32
	start, end uint32
	next       diag.Pos    // the first site after it
	count      macro.Place // of a repetition: the text that says how often
	width      int         // of what is repeated; 0 for alignment and .org
	isNegative bool        // whether the count is
}

// paddingDirective reads the directives that make gaps.
func (r *reader) paddingDirective(name string) bool {
	s := r.current
	g := gap{section: int32(s.number), start: s.address}
	switch name {
	case ".p2align", ".p2alignw", ".p2alignl":
		r.align(1<<r.IntIn(0, maxAlignmentBits), patternWidth(name))
	case ".align", ".balign", ".balignw", ".balignl":
		r.align(uint64(max(r.IntIn(0, 1<<maxAlignmentBits), 1)), patternWidth(name))
	case ".org":
		r.readOrigin()
	case ".fill", ".space", ".skip", ".zero":
		r.readFill(&g, name == ".fill")
	default:
		return false
	}
	if g.end, g.next = s.address, diag.Pos(len(r.file.sites)); s.isCode {
		r.limit(len(r.gaps))
		r.gaps = append(r.gaps, g)
	}
	return true
}

const maxAlignmentBits = 31

func patternWidth(directive string) int {
	return 1 << max(slices.Index([]byte("nwl"), directive[len(directive)-1]), 0)
}

func littleEndian(value uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(nil, value)[:width]
}

// align leaves a gap. Its s_nop padding is not counted as wait states, since any edit before it may remove them.
func (r *reader) align(alignment uint64, width int) {
	s := r.current
	size := align.Up(uint64(s.address), alignment) - uint64(s.address)
	var pattern []byte
	if r.Accept(',') && r.Peek() != ',' {
		pattern = littleEndian(uint64(r.Int()), width)
	}
	if s.mostAligned = max(s.mostAligned, int(alignment)); r.Accept(',') && size > uint64(r.Int()) {
		return
	}
	switch {
	case pattern == nil && s.isCode:
		r.skip(size % wordSize)
		r.pad(size/wordSize, littleEndian(disasm.NopWord, wordSize))
	case pattern == nil:
		r.skip(size)
	case disasm.IsFiller(pattern):
		r.pad(size/uint64(width), pattern)
	default:
		r.skip(size % uint64(width))
		r.fill(size/uint64(width), pattern)
	}
	s.alignment = int(alignment)
}

func (r *reader) readOrigin() {
	s := r.current
	r.Peek()
	start := r.At
	to := r.Expression()
	var pattern uint64
	if r.Accept(',') {
		pattern = uint64(r.Int())
	}
	switch {
	case to.Unknown:
		r.At = start
		r.Int()
	case to.Section != 0 && to.Section != s.number:
		r.FailAt(start, "this address lies in another section")
	case to.N < int64(s.address):
		r.FailAt(start, ".org cannot go back to %d: the section already has %d bytes", to.N, s.address)
	default:
		r.fill(uint64(to.N)-uint64(s.address), littleEndian(pattern, 1))
	}
}

func (r *reader) readFill(g *gap, hasWidth bool) {
	r.Peek()
	start := r.At
	count, value := r.Int(), int64(0)
	g.count, g.width, g.isNegative = r.trimmedSpan(start), 1, count < 0
	if hasWidth && r.Accept(',') {
		g.width = int(r.IntIn(0, 8))
	}
	if r.Accept(',') {
		value = r.Int()
	}
	if count > 0 && g.width > 0 && r.Err == nil {
		r.fill(uint64(min(count, math.MaxInt32)), littleEndian(uint64(uint32(value)), g.width))
	}
}

// maxEnteredFill is the most bytes that are decoded only because a label stands before them.
const maxEnteredFill = 64 << 10

// fill repeats some bytes. Where execution cannot get to them, they are padding.
func (r *reader) fill(count uint64, pattern []byte) {
	s := r.current
	if len(s.data.bytes)%wordSize == 0 {
		r.decodeData()
	}
	isZero := !slices.ContainsFunc(pattern, func(b byte) bool { return b != 0 })
	isReached := len(s.data.bytes) > 0 || !isZero || s.subsection > 0
	if len(s.insts) > 0 && len(s.data.bytes) == 0 {
		isLabelled := len(s.labels) > 0 && r.file.sites[s.labels[len(s.labels)-1].pos].address == s.address
		isReached = disasm.Continues(&s.insts[len(s.insts)-1]) ||
			isLabelled && !isZero && !disasm.IsFiller(pattern) && count <= maxEnteredFill/uint64(len(pattern))
	}
	if !isReached || !s.isCode || s.inObject {
		r.pad(count, pattern)
		return
	}
	for place := r.Here(); count > 0 && r.Err == nil; count-- {
		r.emit(pattern, place)
		s.data.isPacked = true
	}
}

// pad repeats some bytes that are not code.
func (r *reader) pad(count uint64, pattern []byte) {
	s := r.current
	address := s.address
	if r.skip(min(count, math.MaxUint32) * uint64(len(pattern))); s.address > address {
		s.content = append(s.content, run{address, slices.Clip(pattern), int(count)})
	}
}

// skip leaves zeros that are not code.
func (r *reader) skip(bytes uint64) {
	if bytes > 0 {
		r.decodeData()
	}
	if bytes > math.MaxInt32-min(uint64(r.current.address), math.MaxInt32) {
		r.FailAt(r.StatementStart(), "the section grows past the limit of 2 GiB")
		return
	}
	r.current.address += uint32(bytes)
}
