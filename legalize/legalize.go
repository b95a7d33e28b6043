// Package legalize makes every operand of a function legal without changing any value.
//
// On virtual registers it does the work of LLVM's si-fix-sgpr-copies: scalar instructions that depend on vector
// registers move to the vector ALU, or get their inputs back in scalar registers where those are uniform and that is
// cheaper. On any registers it cures operands that their encoding does not allow, by commuting, by promotion to VOP3
// or with copies. On physical ones it takes only registers that are free, and adds the waits that its own code needs.
package legalize

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Options steer [Function]. The zero value lets each lane keep its own value, and chooses by cost.
type Options struct {
	// AssumeUniform is the promise that LLVM's instruction selection makes:
	// every VGPR-to-SGPR copy carries the same value in all lanes. A value that only becomes a descriptor,
	// a sampler, an soffset or a callee still gets a waterfall loop unless it is proven uniform, as in LLVM.
	AssumeUniform bool
	// ForceVALU moves the users of a uniform value to the vector ALU even where a copy back would cost less.
	ForceVALU bool
}

// Stats counts what [Function] did.
type Stats struct {
	Moved          int // scalar instructions that became vector instructions
	CopiesInserted int // moves, copies and first-lane reads
	CopiesDeleted  int
	Commuted       int
	Promoted       int // instructions that took the VOP3 encoding
	Waterfalls     int
}

// Add adds the counts of another function.
func (s *Stats) Add(other Stats) {
	s.Moved += other.Moved
	s.CopiesInserted += other.CopiesInserted
	s.CopiesDeleted += other.CopiesDeleted
	s.Commuted += other.Commuted
	s.Promoted += other.Promoted
	s.Waterfalls += other.Waterfalls
}

// An Error says why an instruction cannot be made legal.
type Error struct {
	Pos    diag.Pos // the instruction at fault
	Origin diag.Pos // where its per-lane value entered scalar code; 0 if that is not the cause
	Cause  string
}

func (e *Error) Error() string { return e.Cause }

// Function legalizes a function in place. If it cannot, it returns an [*Error] and leaves the function as it was.
func Function(f *amdgpu.Function, opts Options) (Stats, error) {
	if err := f.Validate(); err != nil {
		return Stats{}, &Error{Pos: f.Pos, Cause: err.Error()}
	}
	faulty := findFaulty(f)
	if len(faulty) == 0 {
		return Stats{}, nil
	}
	if err := findMalformed(f); err != nil {
		return Stats{}, err
	}
	run := legalizePhysical
	if f.Stage() != amdgpu.StageAllocated {
		run = legalizeVirtual
	}
	done := run(f, faulty, opts)
	if done.err != nil {
		return Stats{}, done.err
	}
	*f = *done.f
	return done.stats, nil
}

func legalizeVirtual(f *amdgpu.Function, faulty faultyInsts, opts Options) *emitter {
	p := newPlan(newDataflow(f, flow.NewGraph(f)), faulty, opts)
	p.chooseByCost()
	m := newMover(p)
	m.rewrite()
	return &m.emitter
}

// findMalformed returns an error for an instruction that lacks an operand, which no rewrite can do without.
func findMalformed(f *amdgpu.Function) error {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if d := in.Desc(); len(in.Args) < len(d.Operands()) {
				return &Error{Pos: in.Pos, Cause: fmt.Sprintf("%s needs %d operands, but has %d", in.Op, len(d.Operands()), len(in.Args))}
			}
			if isGeneric(in.Op) && f.Bits(in.Args[0]) == 0 {
				return &Error{Pos: in.Pos, Cause: fmt.Sprintf("%s needs a register for its result, but has %s", in.Op, in.Args[0])}
			}
		}
	}
	return nil
}

// faultyInsts holds, by the position of each block that has any, the indices of the instructions that need work.
type faultyInsts map[int][]int

func findFaulty(f *amdgpu.Function) faultyInsts {
	faulty, isVirtual := faultyInsts{}, f.Stage() != amdgpu.StageAllocated
	for block, b := range f.Blocks {
		for index := range b.Insts {
			if needsWork(f, &b.Insts[index], isVirtual) {
				faulty[block] = append(faulty[block], index)
			}
		}
	}
	return faulty
}

func (f faultyInsts) has(block, index int) bool {
	_, found := slices.BinarySearch(f[block], index)
	return found
}

func needsWork(f *amdgpu.Function, in *amdgpu.Inst, isVirtual bool) bool {
	if !isGeneric(in.Op) || len(in.Args) < 2 {
		return !isLegal(f, in)
	}
	result := in.Args[0]
	if in.Op == op.COPY && isVirtual && (result.Reg() == amdgpu.SCC || in.Args[1].Reg() == amdgpu.SCC) {
		return true
	}
	return slices.ContainsFunc(in.Args[1:], func(o amdgpu.Operand) bool {
		return !o.Is(amdgpu.Implicit) && crossesBanks(f, result, o) && (in.Op == op.PHI || isScalar(f, result))
	})
}
