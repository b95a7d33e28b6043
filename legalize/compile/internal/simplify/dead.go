package simplify

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// A sweep finds the instructions with an effect, and those that they depend on. It numbers them in layout order.
type sweep struct {
	f        *amdgpu.Function
	insts    []*amdgpu.Inst
	isNeeded []bool
	pending  []int32

	writes    []write // the first stands for none
	lastWrite []int32 // by virtual register
}

// A write is an instruction that writes a virtual register, in a list of those that write the same.
type write struct{ inst, earlier int32 }

func dropDeadCode(f *amdgpu.Function) {
	count := f.NumInsts()
	s := &sweep{
		f: f, insts: make([]*amdgpu.Inst, 0, count), isNeeded: make([]bool, count),
		writes: make([]write, 1, count+1), lastWrite: make([]int32, f.NumVirtuals()),
	}
	s.needObserved(s.survey())
	for len(s.pending) > 0 {
		in := s.insts[s.pending[len(s.pending)-1]]
		s.pending = s.pending[:len(s.pending)-1]
		for _, o := range in.Args {
			if r := o.Reg(); r.IsVirtual() && !o.Is(amdgpu.Def|amdgpu.Undef) {
				for w := &s.lastWrite[r.Number()]; *w != 0; *w = s.writes[*w].earlier {
					s.need(s.writes[*w].inst)
				}
			}
		}
	}
	isNeeded := s.isNeeded
	for _, b := range f.Blocks {
		kept := b.Insts[:0]
		for i := range b.Insts {
			if isNeeded[i] {
				kept = append(kept, b.Insts[i])
			}
		}
		b.Insts, isNeeded = kept, isNeeded[len(b.Insts):]
	}
}

func (s *sweep) need(number int32) {
	if !s.isNeeded[number] {
		s.isNeeded[number], s.pending = true, append(s.pending, number)
	}
}

// survey lists the instructions. It returns the function with only those on which the lives of SCC and VCC depend, and
// their numbers: to follow all registers through all the others would take most of the time.
func (s *sweep) survey() (_ *amdgpu.Function, numbers []int32) {
	thinned := *s.f
	thinned.Blocks = make([]*amdgpu.Block, len(s.f.Blocks))
	for block, b := range s.f.Blocks {
		first := len(numbers)
		for i := range b.Insts {
			in, number := &b.Insts[i], int32(len(s.insts))
			s.insts = append(s.insts, in)
			if s.note(in, number) {
				numbers = append(numbers, number)
			}
		}
		thin := &amdgpu.Block{ID: b.ID, Succs: b.Succs, Insts: make([]amdgpu.Inst, len(numbers)-first)}
		for i, number := range numbers[first:] {
			thin.Insts[i] = *s.insts[number]
		}
		thinned.Blocks[block] = thin
	}
	return &thinned, numbers
}

// note lists an instruction's writes, and needs it if it does more than write virtual registers, SCC or VCC.
// It reports whether the instruction bears on the lives of the last two.
func (s *sweep) note(in *amdgpu.Inst, number int32) (bearsOnConditions bool) {
	d, t := in.Desc(), s.f.Target
	var room [8]amdgpu.Reg
	results := in.AppendDefs(room[:0], t)
	hasEffect := d.HasSideEffects() || d.MayStore() || d.IsTerminator() || d.IsReturn() || len(results) == 0 ||
		slices.ContainsFunc(results, func(r amdgpu.Reg) bool { return r.IsPhysical() && !isCondition(r) }) ||
		slices.ContainsFunc(in.Memory(), func(m amdgpu.MemOperand) bool { return m.IsOrdered() })
	if hasEffect {
		s.need(number)
	}
	bearsOnConditions = d.IsTerminator() || d.IsBranch() || d.IsReturn() || d.NeverFallsThrough() ||
		slices.ContainsFunc(results, mayBeCondition) || slices.ContainsFunc(d.ImplicitUses(t), mayBeCondition)
	for _, o := range in.Args {
		if r := o.Reg(); !r.IsVirtual() {
			bearsOnConditions = bearsOnConditions || mayBeCondition(r)
		} else if o.Is(amdgpu.Def) {
			last := &s.lastWrite[r.Number()]
			s.writes, *last = append(s.writes, write{number, *last}), int32(len(s.writes))
		}
	}
	return bearsOnConditions
}

func isCondition(r amdgpu.Reg) bool { return r == amdgpu.SCC || amdgpu.VCC.Contains(r) }

// mayBeCondition is also true of the other names under which they are read.
func mayBeCondition(r amdgpu.Reg) bool { return r.IsPhysical() && r.IsSpecial() && !isContext(r) }

// needObserved needs the instructions that write an SCC or a VCC which is read.
func (s *sweep) needObserved(thinned *amdgpu.Function, numbers []int32) {
	live := flow.NewLiveness(thinned, flow.NewGraph(thinned))
	var results []amdgpu.Reg
	for block, b := range thinned.Blocks {
		for after, regs := range live.Backward(block) {
			if after == 0 {
				break
			}
			if results = b.Insts[after-1].AppendDefs(results[:0], s.f.Target); slices.ContainsFunc(results, regs.Overlaps) {
				s.need(numbers[after-1])
			}
		}
		numbers = numbers[len(b.Insts):]
	}
}
