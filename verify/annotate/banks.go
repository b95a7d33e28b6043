package annotate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race"
)

// Conflicts says how the lanes of an LDS access collide on banks, in the worst wave and trip that the race check ran.
type Conflicts struct {
	// Unknown says why there are no figures. It is empty where there are some.
	Unknown string `json:"unknown,omitempty"`
	// Ways is the most words that one bank must serve to lanes that go together. 1 is no conflict.
	Ways int `json:"ways,omitempty"`
	// Cycles is how many cycles the banks take, and IdealCycles how many they would take without conflicts.
	Cycles      int `json:"cycles,omitempty"`
	IdealCycles int `json:"ideal_cycles,omitempty"`
	// Lanes are two lanes that collide, on Bank. Where the addresses have an unknown base, Bank is nil.
	Lanes []int `json:"lanes,omitempty"`
	Bank  *int  `json:"bank,omitempty"`
	// Assumes says what the figures take for granted that no source or input states.
	Assumes string `json:"assumes,omitempty"`
}

func (a *analysis) countConflicts() {
	if !slices.ContainsFunc(a.insts, lds.Touches) {
		return
	}
	for access := range race.LDSAccesses(a.Prepared, a.options) {
		in := a.of(access.Inst)
		if access.Active == 0 || in.Banks != nil && in.Banks.Unknown != "" {
			continue
		}
		// One unknown run makes the worst one unknown.
		if c := conflictsOf(a.target, access); in.Banks == nil || c.Unknown != "" || cmp.Or(c.Cycles-in.Banks.Cycles, c.Ways-in.Banks.Ways) > 0 {
			in.Banks = new(c)
		}
	}
	unreached := &Conflicts{Unknown: "the race check did not reach it with an active lane"}
	switch f := a.Function; {
	case f.Stage() != amdgpu.StageAllocated:
		unreached.Unknown = "registers are not allocated yet"
	case f.Kind == amdgpu.Callable || f.Kind == amdgpu.Shader:
		unreached.Unknown = "only a kernel's work-items are known"
	}
	for i, inst := range a.insts {
		if in := &a.result.Instructions[i]; in.Banks == nil && lds.Touches(inst) {
			in.Banks = unreached
		}
	}
}

func conflictsOf(t *amdgpu.Target, access *race.LDSAccess) Conflicts {
	kind := access.Inst.Desc().Access()
	s, unknown := scheduleOf(t, kind, access.Bytes)
	switch {
	case unknown != "":
		return Conflicts{Unknown: unknown}
	case access.Certainty == race.Unknown:
		return Conflicts{Unknown: "the addresses depend on values that siren does not know"}
	}
	c := Conflicts{Assumes: s.assumes}
	for _, offset := range access.Offsets {
		for _, phase := range s.phases {
			c.serve(access, phase&access.Active, offset, s.banks, kind.Kind != amdgpu.AtomicAccess)
		}
	}
	switch {
	case c.Assumes != "":
	case c.Ways > 1 && access.Active != access.Sure:
		c.Assumes = "that all lanes are active which may be"
	case access.IsGuess && access.Workgroup[1] > 1:
		c.Assumes = fmt.Sprintf("workgroups of %d by %d", access.Workgroup[0], access.Workgroup[1])
	}
	if access.Certainty != race.Absolute {
		c.Bank = nil
	}
	return c
}

// serve counts one phase. With sharing, lanes that want the same word get it in the same cycle.
func (c *Conflicts) serve(access *race.LDSAccess, phase uint64, offset uint32, banks int, isShared bool) {
	const mostBanks, mostWords = 64, 4 * 64
	var depths, firstLanes [mostBanks]uint8
	served, ways := make([]uint32, 0, mostWords), 1
	for lane := range lanes.Of(phase) {
		address := access.Addresses[lane] + offset
		if access.Certainty == race.Absolute && address%uint32(min(access.Bytes&-access.Bytes, 2*wordBytes)) != 0 {
			c.Assumes = "that addresses which are not aligned cost no more"
		}
		for i := range ceilDiv(access.Bytes, wordBytes) {
			word := address/wordBytes + uint32(i)
			bank := int(word) % banks
			if depths[bank] == 0 {
				firstLanes[bank] = uint8(lane)
			} else if isShared && slices.Contains(served, word) {
				continue
			}
			served = append(served, word)
			depths[bank]++
			if ways = max(ways, int(depths[bank])); ways > 1 && c.Lanes == nil {
				c.Lanes, c.Bank = []int{int(firstLanes[bank]), lane}, new(bank)
			}
		}
	}
	c.Ways, c.Cycles, c.IdealCycles = max(c.Ways, ways), c.Cycles+ways, c.IdealCycles+1
}
