package kernel

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// A place holds 32 bits for each lane. The registers come first, and then the places that they are spilled to.
type place int32

const firstSpill place = amdgpu.NumUnits / 2

// A span is a run of places.
type span struct{ first, end place }

// mask returns the bits of a span within the word that has its first place.
func (s span) mask() uint64 { return (1<<uint(min(s.end-s.first, 64)) - 1) << (s.first % 64) }

// A cause says why a value is garbage.
type cause uint8

const (
	unsetRegister cause = iota
	unsavedLane
	unstoredScratch
	missingID
	badArgument
)

// A taint is the history of a value that is garbage.
type taint struct {
	cause cause
	// source is the first instruction that read the unset register reg, or else the one that put garbage into reg.
	source *amdgpu.Inst
	reg    amdgpu.Reg
	// user is the first instruction that did more than move the value, which it read from userReg. It may be nil.
	user    *amdgpu.Inst
	userReg amdgpu.Reg
}

type heldTaint struct {
	taint
	at place
}

// maxTaints bounds the size of a state. Garbage that is computed beyond it counts as sound.
const maxTaints = 48

// A state says which places hold garbage on every path to a site.
type state struct {
	isReached bool
	garbage   []uint64 // a bit for each place, and a spare word
	// taints has the garbage that some instruction has put in its place. All other garbage was there from the start.
	taints []heldTaint
}

func (s *state) copy(from *state) {
	s.isReached, s.garbage, s.taints = from.isReached, append(s.garbage[:0], from.garbage...), append(s.taints[:0], from.taints...)
}

// bits returns the garbage among fewer than 64 places.
func (s *state) bits(in span) uint64 {
	word, shift := uint(in.first)/64, uint(in.first)%64
	return (s.garbage[word+1]<<1<<(^shift%64) | s.garbage[word]>>shift) & (1<<(uint(in.end-in.first)%64) - 1)
}

func (s *state) has(p place) bool { return s.garbage[p/64]>>(p%64)&1 != 0 }

func (s *state) soil(in span) {
	for p := in.first; p < in.end; p += 64 - p%64 {
		s.garbage[p/64] |= span{p, in.end}.mask()
	}
}

func (s *state) clean(in span) {
	for p := in.first; p < in.end; p += 64 - p%64 {
		s.garbage[p/64] &^= span{p, in.end}.mask()
	}
	if len(s.taints) > 0 {
		s.taints = slices.DeleteFunc(s.taints, func(t heldTaint) bool { return in.first <= t.at && t.at < in.end })
	}
}

// put fills a place that has just been cleaned.
func (s *state) put(t heldTaint) {
	if len(s.taints) < maxTaints && !s.has(t.at) {
		s.taints = append(s.taints, t)
		s.soil(span{t.at, t.at + 1})
	}
}

// taintAt returns the history of the garbage in a place, and false if it has none.
func (s *state) taintAt(p place) (taint, bool) {
	if i := slices.IndexFunc(s.taints, func(t heldTaint) bool { return t.at == p }); i >= 0 {
		return s.taints[i].taint, true
	}
	return taint{}, false
}

// join keeps the garbage that another state has too, and reports whether any was lost.
func (s *state) join(other *state) (isChanged bool) {
	for i, word := range other.garbage {
		isChanged = isChanged || s.garbage[i]&^word != 0
		s.garbage[i] &= word
	}
	if isChanged {
		s.taints = slices.DeleteFunc(s.taints, func(t heldTaint) bool { return !s.has(t.at) })
	}
	return isChanged
}
