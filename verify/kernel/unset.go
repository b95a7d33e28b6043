package kernel

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// checkUnset reports each value that nothing has set once, for the worst that becomes of it.
func (c *checker) checkUnset(scratch []scratchAccess) {
	if !c.knowsInputs() {
		return
	}
	spills := c.findSpills(scratch)
	t := c.newTracer(spills, slices.Concat(c.noteMissingIDs(), c.noteScratchSetup()))
	t.soilAllButInputs(spills.end)
	type origin struct {
		source *amdgpu.Inst // nil for a register, which is one fault however often it is read
		reg    amdgpu.Reg
	}
	var worst []sighting
	position := map[origin]int{}
	for _, s := range t.trace(c.isHarmful) {
		key := origin{reg: s.reg}
		if s.cause != unsetRegister {
			key.source = s.source
		}
		if i, isKnown := position[key]; !isKnown {
			position[key], worst = len(worst), append(worst, s)
		} else if s.use.isFatal() && !worst[i].use.isFatal() {
			worst[i] = s
		}
	}
	slices.SortStableFunc(worst, func(a, b sighting) int { return int(b.use) - int(a.use) })
	isReported := map[*amdgpu.Inst]bool{}
	for _, s := range worst {
		if !isReported[s.user] {
			isReported[s.user] = true
			c.reportUnset(s)
		}
	}
}

func (c *checker) knowsInputs() bool {
	for f := launch.UserSGPRs; f <= launch.WorkItemIDs; f++ {
		if !c.launch.IsKnown(f) {
			return false
		}
	}
	return true
}

func (t *tracer) soilAllButInputs(end place) {
	t.start.soil(span{0, placeOf(amdgpu.TTMP(0, 1))})
	t.start.soil(span{placeOf(amdgpu.AGPR(0, 1)), end})
	// The other trap temporaries and special registers are the hardware's and the trap handler's business.
	for _, r := range []amdgpu.Reg{t.t.VCC(), amdgpu.SCC, amdgpu.TTMP(7, 1), amdgpu.TTMP(9, 1)} {
		t.start.soil(t.spanOf(r))
	}
	if t.needsM0 {
		t.start.soil(t.spanOf(amdgpu.M0))
	}
	if len(t.scratch) > 0 && !t.t.Has(feature.ArchitectedFlatScratch) {
		t.start.soil(t.spanOf(amdgpu.FlatScratch))
	}
	for _, input := range t.inputs {
		t.start.clean(t.spanOf(input.Reg))
	}
}

// noteScratchSetup knows that GFX10 sets FLAT_SCRATCH as a hardware register.
func (c *checker) noteScratchSetup() (notes []note) {
	const idBits, lowID, highID = 0x3f, 20, 21
	for _, at := range c.settings {
		if id := c.Inst(at).Arg(arg.SImm16).Imm() & idBits; c.t.Generation() == 10 && (id == lowID || id == highID) {
			first := placeOf(amdgpu.FlatScratch) + place(id-lowID)
			notes = append(notes, note{at: at, cleans: span{first, first + 1}})
		}
	}
	return notes
}

func (c *checker) isHarmful(s sighting) bool {
	switch {
	case s.use < mixed, c.addsWaveOffset(s.user):
		return false
	case s.cause == missingID: // it is 0, and kernels unpack all three IDs out of habit
		return s.use >= stored
	}
	return s.use >= computed || s.cause == unsetRegister && c.whyNotProvided(s) != nil
}

// addsWaveOffset recognizes the start of scratch memory being worked out, which LLVM does before any call even where the
// kernel has none. An access that needs the result breaks the rule for scratch memory.
func (c *checker) addsWaveOffset(in *amdgpu.Inst) bool {
	base := in.Arg(arg.Src0).Reg()
	return (in.Op == op.S_ADD_U32 || in.Op == op.S_ADD_I32) && !c.launch.Has(launch.PrivateSegment) &&
		(c.input(privateBuffer).Contains(base) || c.input(launch.FlatScratchInit).Contains(base))
}

// A remedy says why a launch does not provide what the code takes a register for.
type remedy struct{ why, cure string }

func (c *checker) reportUnset(s sighting) {
	in, r, subject := s.user, s.userReg, s.reg.String()+", which nothing has set"
	cure := fmt.Sprintf("set %s first, or check its number", s.reg)
	var missing *remedy
	switch s.cause {
	case unsetRegister:
		if missing = c.whyNotProvided(s); missing != nil {
			in, r, subject, cure = s.source, s.reg, subject+": "+missing.why, missing.cure
		}
	case missingID:
		id := c.missingIDIn(s.source)
		missing = c.enable(id)
		in, r, subject, cure = s.source, id.Reg, fmt.Sprintf("bits of %s that nothing has set: %s", id.Reg, missing.why), missing.cure
	case unsavedLane:
		in, r, subject, cure = s.source, amdgpu.NoReg, "a lane in which nothing has been saved", "check the number of the lane"
	default:
		in, r, subject, cure = s.source, amdgpu.NoReg, "scratch memory in which nothing has been stored", "check the offset"
	}
	if r != s.reg && s.cause == unsetRegister {
		subject = fmt.Sprintf("%s, a copy of %s", r, subject)
	}
	// No manual says when GFX1250 sets ttmp7, and AMD ships kernels that read its Z without enabling that.
	isDoubtful := r.IsTTMP() && c.t.Has(feature.GFX1250Insts)
	if s.isFirstTrip {
		subject += " before the loop's first trip"
		// A pipelined loop may give its first access a buffer of no size, so that the offset does not matter.
		isDoubtful = isDoubtful || s.use == addressing && s.in.Desc().IsBuffer()
	}
	c.findf((s.use.isFatal() || missing != nil) && !isDoubtful, &unsetRule, in, r, "this reads %s%s", subject, s.use.consequence(in == s.in)).
		see(s.source, s.reg, "copied here").see(s.in, s.from, "used here").cure("%s", cure)
}

// consequence continues a message about garbage that an instruction reads, or else that a later one uses.
func (u use) consequence(isDirect bool) string {
	what := map[use]string{masking: "EXEC", branching: "a branch", addressing: "an address", describing: "a descriptor"}[u]
	switch {
	case what == "":
		return ""
	case isDirect:
		return "; it decides " + what
	}
	return "; the value reaches " + what
}

// whyNotProvided returns nil unless a register that nothing has set is where some launch has an input.
func (c *checker) whyNotProvided(s sighting) *remedy {
	r := s.reg
	firstSystem, ids := c.launch.Get(launch.UserSGPRs), c.launch.Get(launch.WorkItemIDs)
	switch n := r.Number(); {
	case r.IsSGPR() && s.use == addressing && s.in.Desc().IsSMEM() && c.wantsArguments(n):
		return c.enable(amdgpu.LaunchInput{Field: launch.KernargPointer})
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
	var searched amdgpu.Reg
	for _, id := range c.packedIDs() {
		if id.Reg == searched {
			continue
		}
		searched = id.Reg
		for _, at := range c.readers(c.start(), id.Reg, nearby) {
			if in := c.Inst(at); c.missingIDIn(in).Reg == id.Reg && c.stillHoldsInput(at, id.Reg) {
				notes = append(notes, note{at: at, kind: spoils, reg: resultOf(in), cause: missingID})
			}
		}
	}
	return notes
}

// stillHoldsInput reports whether a site that some path reaches with a register untouched is reached so by all.
func (c *checker) stillHoldsInput(at flow.Site, r amdgpu.Reg) bool {
	if len(c.Preds[at.Block]) == 0 {
		return true
	}
	from, offset, ok := c.Values(r).At(at, r).Entry()
	return ok && from == r && offset == 0
}
