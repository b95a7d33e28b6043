package kernel

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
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
	// Registers that the code never names would stay garbage, and make others look so in a mask.
	for _, places := range [...]span{{0, place(t.Census().SGPRs)}, t.namedVGPRs(), t.namedAGPRs(), {firstSpill, end}} {
		t.start.soil(places)
	}
	// The other trap temporaries and special registers are the hardware's and the trap handler's business.
	for _, r := range []amdgpu.Reg{t.t.VCC(), amdgpu.SCC, amdgpu.TTMP(7, 1), amdgpu.TTMP(9, 1)} {
		t.start.soil(t.spanOf(r))
	}
	if t.needsM0 {
		t.start.soil(t.spanOf(amdgpu.M0))
	}
	if len(t.sites[scratchAccesses]) > 0 && !t.t.Has(feature.ArchitectedFlatScratch) {
		t.start.soil(t.spanOf(amdgpu.FlatScratch))
	}
	for _, input := range t.inputs {
		t.start.clean(t.spanOf(input.Reg))
	}
}

// noteScratchSetup knows that GFX10 sets FLAT_SCRATCH as a hardware register.
func (c *checker) noteScratchSetup() (notes []note) {
	const idBits, lowID, highID = 0x3f, 20, 21
	for _, at := range c.sites[settings] {
		if id := c.Inst(at).Arg(arg.SImm16).Imm() & idBits; c.t.Generation() == 10 && (id == lowID || id == highID) {
			first := placeOf(amdgpu.FlatScratch) + place(id-lowID)
			notes = append(notes, note{at: at, cleans: span{first, first + 1}})
		}
	}
	return notes
}

func (c *checker) isHarmful(s sighting) bool {
	switch {
	case s.use < computed, c.addsWaveOffset(s.user):
		return false
	case s.cause == missingID: // it is 0, and kernels unpack all three IDs out of habit
		return s.use >= stored
	}
	return true
}

// addsWaveOffset recognizes the start of scratch memory being worked out, which LLVM does before any call even where the
// kernel has none. An access that needs the result breaks the rule for scratch memory.
func (c *checker) addsWaveOffset(in *amdgpu.Inst) bool {
	base := in.Arg(arg.Src0).Reg()
	return (in.Op == op.S_ADD_U32 || in.Op == op.S_ADD_I32) && !c.launch.Has(launch.PrivateSegment) &&
		(c.input(privateBuffer).Contains(base) || c.input(launch.FlatScratchInit).Contains(base))
}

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
	consequence := ""
	if missing == nil {
		consequence = s.use.consequence(in == s.in)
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
	c.findf((s.use.isFatal() || missing != nil) && !isDoubtful, &unsetRule, in, r, "this reads %s%s", subject, consequence).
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
