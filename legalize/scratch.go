package legalize

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// scratch hands out physical registers for the repair of one instruction. Its methods do nothing on nil.
type scratch struct {
	f             *amdgpu.Function
	live          *liveRegs
	assumeUniform bool
	named         amdgpu.KernelDescriptor // how many registers the function names
	sgprRoom      int                     // see [amdgpu.Function.SGPRRoom]

	taken   flow.RegSet // besides what is live
	results flow.RegSet
	// keepsCopies says that the copies may serve again, so that the instruction should not overwrite them.
	keepsCopies bool
}

// startInst frees all that was taken for the instruction before.
func (s *scratch) startInst(in *amdgpu.Inst) {
	s.taken, s.results, s.keepsCopies = flow.RegSet{}, flow.RegSet{}, false
	d := in.Desc()
	for i, o := range in.Args {
		// A plain VALU instruction reads all its sources before it writes, so its result can hold one of them.
		if o.Is(amdgpu.Def) && i < d.NumResults() && !d.Operands()[i].EarlyClobber && !d.MayLoad() && !d.IsMFMA() && !d.IsVOPD() {
			s.results.Add(o.Reg())
		} else {
			s.taken.Add(o.Reg())
		}
	}
}

func (s *scratch) reserve(r amdgpu.Reg) {
	if s != nil {
		s.taken.Add(r)
	}
}

func (s *scratch) spareResults(spare bool) {
	if s != nil {
		s.keepsCopies = spare
	}
}

func (s *scratch) readsFirstLane() bool { return s != nil && s.assumeUniform }

func (s *scratch) snapshot() (taken flow.RegSet) {
	if s != nil {
		taken = s.taken
	}
	return taken
}

func (s *scratch) restore(taken flow.RegSet) {
	if s != nil {
		s.taken = taken
	}
}

// take returns a free register of a class, or NoReg. It would rather not take one that holds a known copy.
func (s *scratch) take(class amdgpu.RegClass, copies []knownCopy) amdgpu.Reg {
	busy := s.taken
	busy.AddAll(s.live.set())
	wanted := busy
	for _, known := range copies {
		wanted.Add(known.register.Reg())
	}
	if s.keepsCopies {
		wanted.AddAll(&s.results)
	}
	limit := s.limit(class)
	r := wanted.Free(class, min(limit, s.preferredLimit(class)))
	if r == amdgpu.NoReg {
		r = busy.Free(class, limit)
	}
	s.taken.Add(r)
	return r
}

// limit returns how many registers of a class's bank the function may use.
func (s *scratch) limit(class amdgpu.RegClass) int {
	const vectorRegisters = 256
	budget := amdgpu.KernelDescriptor{SGPRs: s.f.Target.NumSGPRs(), VGPRs: vectorRegisters, AGPRs: vectorRegisters}
	if s.f.Descriptor == nil {
		return countIn(&budget, class)
	}
	budget.SGPRs = min(budget.SGPRs, s.sgprRoom)
	return min(countIn(&budget, class), countIn(s.f.Descriptor, class))
}

// preferredLimit is the limit for a register that is only nice to have. Without a descriptor, it must not raise the
// function's needs, since its budget is unknown.
func (s *scratch) preferredLimit(class amdgpu.RegClass) int {
	if s.f.Descriptor != nil {
		return countIn(s.f.Descriptor, class)
	}
	return countIn(&s.named, class)
}

func countIn(d *amdgpu.KernelDescriptor, class amdgpu.RegClass) int {
	switch class.Banks() {
	case amdgpu.ScalarBank:
		return d.SGPRs
	case amdgpu.AGPRBank:
		return d.AGPRs
	}
	return d.VGPRs
}

// namedRegisters returns the smallest budget that holds every register a function names.
func namedRegisters(f *amdgpu.Function) (named amdgpu.KernelDescriptor) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				switch r, end := o.Reg(), o.Reg().Number()+o.Reg().Dwords(); {
				case r.IsSGPR():
					named.SGPRs = max(named.SGPRs, end)
				case r.Bank() == amdgpu.VGPRBank:
					named.VGPRs = max(named.VGPRs, end)
				case r.Bank() == amdgpu.AGPRBank:
					named.AGPRs = max(named.AGPRs, end)
				}
			}
		}
	}
	return named
}

// shortage says that no register of a class is free, and what would help.
func (s *scratch) shortage(class amdgpu.RegClass) string {
	kind, directive := "VGPR", ".amdhsa_next_free_vgpr"
	if class.Banks() == amdgpu.ScalarBank {
		kind, directive = "SGPR", ".amdhsa_next_free_sgpr"
	}
	if class.Bits() > dwordBits {
		kind = fmt.Sprintf("run of %d %ss", class.Bits()/dwordBits, kind)
	}
	if s.f.Descriptor == nil {
		return fmt.Sprintf("no %s is free for the copy that this instruction needs: each may be read later", kind)
	}
	return fmt.Sprintf("no %s is free for the copy that this instruction needs, among the %d that the kernel declares: raise %s",
		kind, s.limit(class), directive)
}
