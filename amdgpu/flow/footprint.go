package flow

import (
	"math"
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A Footprint sums up an instruction, so that a pass can tell at a glance that it is of no concern. Most are not.
type Footprint struct {
	// Touched has the registers that are read or written, implicit ones included. Both have all registers if the
	// instruction does not say which it reaches, like a call or an indexed move.
	Touched, Written RegMask
	// OnlyComputes is [amdgpu.Desc.OnlyComputes], and false for an instruction that does not say.
	OnlyComputes bool
}

// Footprints returns one for each instruction of a block.
func (p *Prepared) Footprints(block int) []Footprint {
	if !p.hasCensus {
		p.takeCensus()
	}
	return p.footprints[p.starts[block]:p.starts[block+1]]
}

// A RegMask holds at least the physical registers that were added to it. It is exact for special registers.
// Numbered ones share a bit if they are 64 apart, and VGPRs share theirs with AGPRs. The zero value is empty.
type RegMask struct{ words [3]uint64 }

const (
	scalarWord = iota
	specialWord
	vectorWord
)

// maskWord relies on the trap temporaries and the special registers filling the third run of 64 registers.
// It is a table of bits, since comparing would take branches that cannot be predicted.
func maskWord(dword uint) uint {
	const twoBitsForEach = 0xaaaaaaaaaaaaaa_80 | specialWord<<4
	return uint(uint64(twoBitsForEach) >> (dword / 64 * 2 % 64) & 3)
}

// dwordsOf returns the 32-bit registers that some units reach into.
func dwordsOf(firstUnit, endUnit int) (first, end uint) {
	return uint(firstUnit) / 2, uint(endUnit+1) / 2
}

// MaskOf returns the mask of one register.
func MaskOf(r amdgpu.Reg) (m RegMask) {
	m.AddUnits(r.Units())
	return m
}

// AddUnits adds a range of units, which must be all scalar or all vector. See [amdgpu.Reg.Units].
func (m *RegMask) AddUnits(firstUnit, endUnit int) {
	first, end := dwordsOf(firstUnit, endUnit)
	m.AddDwords(int(first), 1<<(end-first)-1)
}

// AddDwords adds a 32-bit register for each bit that is set. The lowest bit is for the one that starts at unit 2*first.
func (m *RegMask) AddDwords(first int, set uint64) {
	m.words[maskWord(uint(first))] |= bits.RotateLeft64(set, first)
}

// Meets reports whether two masks may share a register.
func (m *RegMask) Meets(other *RegMask) bool {
	a, b := &m.words, &other.words
	return a[scalarWord]&b[scalarWord]|a[specialWord]&b[specialWord]|a[vectorWord]&b[vectorWord] != 0
}

// MayHold reports whether the mask may have a part of a register.
func (m *RegMask) MayHold(r amdgpu.Reg) bool {
	first, end := dwordsOf(r.Units())
	return m.words[maskWord(first)]&bits.RotateLeft64(1<<(end-first)-1, int(first)) != 0
}

// An outline is the part of a footprint that an opcode alone decides. Only special registers are implicit.
type outline struct {
	touched, written uint64 // in the special word
	numOperands      int    // -1 if the opcode is opaque, so that each instruction gets a closer look
	census           uint32 // the last one that has counted the opcode; 0 in a free entry
	code             op.Code
	numResults       uint8
	onlyComputes     bool
}

// outlines keeps those of the recent opcodes from one function to the next.
type outlines struct {
	recent   *[1 << 8]outline
	waveSize int
	census   uint32
}

func (o *outlines) renew(t *amdgpu.Target) {
	if o.census++; o.waveSize != t.WaveSize() || o.recent == nil || o.census == 0 {
		*o = outlines{recent: new([1 << 8]outline), waveSize: t.WaveSize(), census: 1}
	}
}

func outlineOf(code op.Code, t *amdgpu.Target) outline {
	var read, written RegMask
	d := amdgpu.Describe(code)
	for _, r := range d.ImplicitUses(t) {
		read.AddUnits(r.Units())
	}
	for _, r := range d.ImplicitDefs(t) {
		written.AddUnits(r.Units())
	}
	return outline{
		touched: read.words[specialWord] | written.words[specialWord], written: written.words[specialWord],
		numOperands: lo.Ternary(isOpaque(d), -1, len(d.Operands())), numResults: uint8(d.NumResults()),
		code: code, onlyComputes: d.OnlyComputes(),
	}
}

// isOpaque reports whether an opcode stands for code that is elsewhere, or unknown.
func isOpaque(d *amdgpu.Desc) bool { return d.Code() == op.Invalid || d.IsInlineAsm() || d.IsCall() }

// regEnds holds the highest end of the registers that start in each run of 16. No run has registers of two kinds.
type regEnds [1 << 7]uint32

const dwordsInRun = 16

// count returns one more than the highest number among the registers from start up to next.
func (e *regEnds) count(start, next amdgpu.Reg) int {
	first, _ := dwordsOf(start.Units())
	end, _ := dwordsOf(next.Units())
	return max(int(slices.Max(e[first/dwordsInRun:(end-1)/dwordsInRun+1]))-int(first), 0)
}

// addNamed adds the registers that an instruction names, and notes how far they reach.
// A result that a program has assigned directly may lack its flag.
func (fp *Footprint) addNamed(args []amdgpu.Operand, numResults int, ends *regEnds) {
	for i := range args {
		o := &args[i]
		r := amdgpu.Reg(o.Payload())
		if !o.IsReg() || r.IsVirtual() {
			continue
		}
		first, end := dwordsOf(r.Units())
		word, set := maskWord(first), bits.RotateLeft64(1<<((end-first)%64)-1, int(first))
		if fp.Touched.words[word] |= set; i < numResults || o.Is(amdgpu.Def) {
			fp.Written.words[word] |= set
		}
		if run := &ends[first/dwordsInRun%uint(len(ends))]; uint32(end) > *run {
			*run = uint32(end)
		}
	}
}

func (fp *Footprint) addImplicit(o *outline) {
	fp.Touched.words[specialWord] |= o.touched
	fp.Written.words[specialWord] |= o.written
	fp.OnlyComputes = o.onlyComputes
}

func (fp *Footprint) reachAll() {
	all := RegMask{[...]uint64{math.MaxUint64, math.MaxUint64, math.MaxUint64}}
	*fp = Footprint{Touched: all, Written: all}
}
