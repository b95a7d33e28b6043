package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// An expression is an operation with its sources. It has no padding, which would make it slow to hash.
type expression struct {
	values     [mostSources]int64
	attributes [mostSources]amdgpu.OperandAttributes
	code       int64
}

const mostSources = 4

// A sharer finds the operations that their block has already done in the same lanes.
// To share them between blocks would keep registers busy for long.
type sharer struct {
	*simplifier
	known   map[expression]amdgpu.Operand
	knownIn int
	results []amdgpu.Reg
}

func newSharer(s *simplifier) *sharer {
	return &sharer{simplifier: s, known: map[expression]amdgpu.Operand{}}
}

// isContext reports whether a register says in which lanes, or how, the vector ALU computes.
func isContext(r amdgpu.Reg) bool { return amdgpu.EXEC.Overlaps(r) || r == amdgpu.Mode }

func isDeadSCC(o amdgpu.Operand) bool { return o.Reg() == amdgpu.SCC && o.Is(amdgpu.Dead) }

func (s *sharer) share(in *amdgpu.Inst) {
	if !s.f.IsSSA {
		return
	}
	if s.results = in.AppendDefs(s.results[:0], s.f.Target); s.knownIn != s.block || slices.ContainsFunc(s.results, isContext) {
		s.forget()
	}
	e, isPure := s.expressionOf(in)
	if !isPure {
		return
	}
	if earlier, isKnown := s.known[e]; isKnown && s.f.Class(earlier.Reg()) == s.f.Class(in.Args[0].Reg()) {
		s.becomeCopy(in, earlier)
	} else {
		s.known[e] = in.Args[0].Value()
	}
}

// forget drops a large map, which would be slow to clear for each small block after it.
func (s *sharer) forget() {
	const few = 256
	if s.knownIn = s.block; len(s.known) > few {
		s.known = map[expression]amdgpu.Operand{}
	}
	clear(s.known)
}

func (s *sharer) expressionOf(in *amdgpu.Inst) (e expression, isPure bool) {
	d, t := in.Desc(), s.f.Target
	count := len(d.Operands())
	switch {
	case !d.IsVALU() && !d.IsSALU() && in.Op != op.COPY, d.NumResults() != 1, count < 2, d.HasSideEffects(), d.MayLoad(), d.IsTerminator(),
		!in.Args[0].Reg().IsVirtual(), namesMoreRegisters(in), count == 2 && !in.Args[1].IsReg(),
		slices.ContainsFunc(d.ImplicitUses(t), func(r amdgpu.Reg) bool { return !isContext(r) }),
		len(d.ImplicitDefs(t)) > 1, len(d.ImplicitDefs(t)) == 1 && !slices.ContainsFunc(in.Args, isDeadSCC):
		return e, false
	}
	e.code = int64(in.Op)
	sources := 0
	for i, o := range in.Args[1:count] {
		if o.Flags &= amdgpu.Undef; d.Operands()[1+i].Role == amdgpu.RoleControl && o.Imm() == 0 && !d.IsDPP() && !d.IsSDWA() {
			continue
		}
		if o.Reg().IsPhysical() || sources == mostSources || d.Operands()[1+i].Role == amdgpu.RoleControl {
			return e, false
		}
		if e.attributes[sources], e.values[sources] = o.OperandAttributes, o.Imm(); !o.IsImm() {
			e.values[sources] = int64(o.Block()) // every other kind is a number of 32 bits
		}
		sources++
	}
	return e, true
}
