package kernel

import (
	"fmt"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A remedy says why a launch does not provide what the code takes a register for.
type remedy struct{ why, cure string }

// whyNotProvided returns nil unless a register that nothing has set is where some launch has an input.
func (c *checker) whyNotProvided(s sighting) *remedy {
	r := s.reg
	firstSystem, ids := c.launch.Get(launch.UserSGPRs), c.launch.Get(launch.WorkItemIDs)
	isPointer, arguments := r.IsSGPR() && pointerOf(s.in).Contains(s.from) && s.in.Desc().IsSMEM(), c.input(launch.KernargPointer)
	switch n := r.Number(); {
	case isPointer && c.wantsArguments(n):
		return c.enable(amdgpu.LaunchInput{Field: launch.KernargPointer})
	case isPointer && s.source == s.in && arguments != amdgpu.NoReg && n-firstSystem <= 2:
		return &remedy{"the descriptor puts the kernarg pointer in " + arguments.String(), "if that is meant, load through " + arguments.String()}
	case r.Bank() == amdgpu.VGPRBank && n <= 2 && !c.t.Has(feature.PackedTid):
		return c.enable(amdgpu.LaunchInput{Field: launch.WorkItemIDs, Index: n})
	case r.Bank() == amdgpu.VGPRBank && n <= ids:
		return &remedy{"this processor packs all work-item IDs into v0", fmt.Sprintf("take 10 bits of v0, from bit %d on", 10*n)}
	case r.IsTTMP() && !c.t.Has(feature.ArchitectedSGPRs):
		return &remedy{"this processor has the workgroup IDs in SGPRs", fmt.Sprintf("read them from s%d on", firstSystem)}
	case r.IsTTMP():
		return c.enable(amdgpu.LaunchInput{Field: launch.WorkgroupIDY})
	case r.IsSGPR() && n >= firstSystem && n-firstSystem <= 2:
		return c.whyNoWorkgroupID(n - firstSystem)
	}
	return nil
}

// wantsArguments reports whether an SGPR is part of where the kernarg pointer would be, if it were enabled.
func (c *checker) wantsArguments(sgpr int) bool {
	first := 0
	for f := launch.PrivateSegmentBuffer; f < launch.KernargPointer; f++ {
		first += c.launch.SGPRs(f)
	}
	return !c.launch.Has(launch.KernargPointer) && sgpr&^1 == first
}

func (c *checker) whyNoWorkgroupID(dimension int) *remedy {
	field := launch.WorkgroupIDX + launch.Field(dimension)
	if c.t.Has(feature.ArchitectedSGPRs) {
		if !c.launch.Has(field) {
			return nil
		}
		return &remedy{"this processor has no workgroup IDs in SGPRs", "read X from ttmp9, and Y and Z from the halves of ttmp7"}
	}
	// The IDs that are enabled move up, so the one that is missing may be an earlier one.
	for c.launch.Has(field) && field > launch.WorkgroupIDX {
		field--
	}
	return c.enable(amdgpu.LaunchInput{Field: field})
}

func (c *checker) enable(input amdgpu.LaunchInput) *remedy {
	name, value := "the kernarg pointer", 1
	switch input.Field {
	case launch.WorkItemIDs:
		name, value = fmt.Sprintf("the work-item ID in %c", 'X'+input.Index), input.Index
	case launch.WorkgroupIDX, launch.WorkgroupIDY, launch.WorkgroupIDZ:
		name = fmt.Sprintf("the workgroup ID in %c", 'X'+rune(input.Field-launch.WorkgroupIDX))
	}
	return &remedy{"the descriptor does not enable " + name, fmt.Sprintf("if that is meant, set %s to %d", input.Field.Directive(c.t), value)}
}

// packedIDs returns the IDs that would share a register with an enabled one, but are not enabled.
func (c *checker) packedIDs() (missing []amdgpu.LaunchInput) {
	const itemBits, groupBits = 10, 16
	if c.t.Has(feature.PackedTid) {
		for dimension := c.launch.Get(launch.WorkItemIDs) + 1; dimension <= 2; dimension++ {
			if c.metadata.RequiredWorkgroupSize[dimension] != 1 && c.options.Launch.Workgroup[dimension] != 1 {
				missing = append(missing, amdgpu.LaunchInput{Field: launch.WorkItemIDs, Index: dimension, Reg: amdgpu.VGPR(0, 1), Shift: itemBits * dimension})
			}
		}
	}
	if c.t.Has(feature.ArchitectedSGPRs) && c.launch.Has(launch.WorkgroupIDY) && !c.launch.Has(launch.WorkgroupIDZ) {
		missing = append(missing, amdgpu.LaunchInput{Field: launch.WorkgroupIDZ, Reg: amdgpu.TTMP(7, 1), Shift: groupBits})
	}
	return missing
}

// missingIDIn returns the packed ID that an instruction takes out of its register, with NoReg if there is none.
func (c *checker) missingIDIn(in *amdgpu.Inst) amdgpu.LaunchInput {
	const offsetBits = 31
	value, shift := in.Arg(arg.Src0), in.Arg(arg.Src1)
	switch in.Desc().Base() {
	case op.V_LSHRREV_B32_e64:
		value, shift = shift, value
	case op.V_BFE_U32_e64, op.S_LSHR_B32, op.S_BFE_U32:
	default:
		return amdgpu.LaunchInput{}
	}
	for _, id := range c.packedIDs() {
		if value.Reg() == id.Reg && shift.Imm()&offsetBits == int64(id.Shift) {
			return id
		}
	}
	return amdgpu.LaunchInput{}
}

func (c *checker) noteMissingIDs() (notes []note) {
	for _, id := range lo.UniqBy(c.packedIDs(), func(id amdgpu.LaunchInput) amdgpu.Reg { return id.Reg }) {
		for _, at := range c.readersOfInput(id.Reg, func(in *amdgpu.Inst) bool { return c.missingIDIn(in).Reg == id.Reg }) {
			notes = append(notes, note{at: at, kind: spoils, reg: resultOf(c.Inst(at)), cause: missingID})
		}
	}
	return notes
}

// readersOfInput returns the wanted instructions near the start that read, on every path, what the launch put in a register.
func (c *checker) readersOfInput(r amdgpu.Reg, isWanted func(*amdgpu.Inst) bool) []flow.Site {
	values := sync.OnceValue(func() *flow.Values { return c.Values(r) })
	return lo.Filter(c.readers(c.start(), r, nearby), func(at flow.Site, _ int) bool {
		if !isWanted(c.Inst(at)) || len(c.Preds[at.Block]) == 0 {
			return isWanted(c.Inst(at))
		}
		from, offset, ok := values().At(at, r).Entry()
		return ok && from == r && offset == 0
	})
}

// checkLoadsThroughIDs finds the loads of arguments for which, without a kernarg pointer, the next inputs stand in.
func (c *checker) checkLoadsThroughIDs() {
	for i, input := range c.inputs[:max(len(c.inputs)-1, 0)] {
		// Without a second ID, the high half of the pointer is an unset register.
		low := input.Reg
		if input.Field < launch.WorkgroupIDX || !low.IsSGPR() || !c.inputs[i+1].Reg.IsSGPR() || !c.wantsArguments(low.Number()) {
			continue
		}
		if at, ok := lo.First(c.readersOfInput(low, func(in *amdgpu.Inst) bool { return pointerOf(in) == low.Resize(2) })); ok {
			missing := c.enable(amdgpu.LaunchInput{Field: launch.KernargPointer})
			c.errorf(&unsetRule, c.Inst(at), low.Resize(2), "%s holds a workgroup ID, not a pointer: %s", low, missing.why).cure("%s", missing.cure)
		}
	}
}
