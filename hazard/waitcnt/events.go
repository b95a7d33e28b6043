package waitcnt

import (
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/counter"
)

// An event is one way in which an instruction raises a counter.
type event uint8

const (
	noEvent event = iota
	load
	store
	sample
	rayTrace
	flatLoad  // a flat operation, in case it reaches memory
	flatStore // likewise
	flatLDS   // a flat operation, in case it reaches LDS
	lds
	gds
	scalarMemory
	message
	barrierResult
	parameterLoad
	colorExport
	positionExport
	parameterExport
	gdsSources
	storeData // GFX6 only

	// The rest arise only in expert scheduling mode.
	plainALU
	transcendentalALU
	doubleALU
	matrixALU
	ldsSources
	flatSources
	vmemSources

	numEvents
)

// A queue says how an event is counted.
type queue struct {
	counter counter.Counter
	// order is shared by the events that leave their counter in the order of their issue. It is noEvent for one
	// that may overtake, or be overtaken by, any other.
	order event
	name  string
}

// queues describes GFX12, which tells most events apart. See newModel for the other generations.
var queues = [numEvents]queue{
	load:              {counter.Load, load, "load"},
	store:             {counter.Store, store, "store"},
	sample:            {counter.Sample, sample, "image sample"},
	rayTrace:          {counter.BVH, rayTrace, "ray intersection"},
	flatLoad:          {counter.Load, load, "flat load"},
	flatStore:         {counter.Store, store, "flat store"},
	flatLDS:           {counter.DS, lds, "flat load"},
	lds:               {counter.DS, lds, "LDS operation"},
	gds:               {counter.DS, gds, "GDS operation"},
	scalarMemory:      {counter.Scalar, noEvent, "scalar load"},
	message:           {counter.Scalar, message, "message"},
	barrierResult:     {counter.Scalar, noEvent, "barrier signal"},
	parameterLoad:     {counter.Export, parameterLoad, "parameter load"},
	colorExport:       {counter.Export, colorExport, "export"},
	positionExport:    {counter.Export, positionExport, "position export"},
	parameterExport:   {counter.Export, parameterExport, "parameter export"},
	gdsSources:        {counter.Export, gdsSources, "GDS operation"},
	storeData:         {counter.Export, storeData, "store"},
	plainALU:          {counter.VALUVDst, plainALU, "VALU operation"},
	transcendentalALU: {counter.VALUVDst, transcendentalALU, "transcendental"},
	doubleALU:         {counter.VALUVDst, doubleALU, "64-bit VALU operation"},
	matrixALU:         {counter.VALUVDst, matrixALU, "matrix operation"},
	ldsSources:        {counter.VMEMVSrc, ldsSources, "LDS operation"},
	flatSources:       {counter.VMEMVSrc, flatSources, "memory operation"},
	vmemSources:       {counter.VMEMVSrc, vmemSources, "memory operation"},
}

func (e event) isExpert() bool { return e >= plainALU }

func (e event) isALU() bool { return e >= plainALU && e <= matrixALU }

func (e event) isExport() bool { return e >= colorExport && e <= parameterExport }

// A model is what the analysis takes for true of a target's counters.
type model struct {
	target  *amdgpu.Target
	profile diag.Profile
	queues  [numEvents]queue
	limits  [counter.Count]uint8
	// flatIsGlobal says that flat addresses are taken to point at memory: GFX7 and GFX8 have no other global access.
	flatIsGlobal bool
}

func newModel(t *amdgpu.Target, profile diag.Profile) model {
	m := model{target: t, profile: profile, queues: queues}
	for c := range counter.Count {
		m.limits[c] = uint8(c.Max(t))
	}
	for e := noEvent + 1; e < numEvents; e++ {
		q := &m.queues[e]
		if q.counter = q.counter.On(t); q.counter == counter.Load {
			q.order = load
		}
	}
	if t.Generation() < 10 {
		m.queues[flatLoad].order, m.queues[flatStore].order, m.queues[flatLDS].order = noEvent, noEvent, noEvent
		m.flatIsGlobal = t.Generation() < 9 && profile != diag.Strict
	}
	return m
}

// An operation is the events that one instruction raises.
type operation struct {
	main    event // ends when the instruction is complete
	second  event // the other counter of a flat operation
	sources event // ends when the instruction has read its sources
	// assumedGlobal marks a flat operation whose second event is doubtful.
	assumedGlobal bool
}

func (m *model) classify(in *amdgpu.Inst, d *amdgpu.Desc) operation {
	switch {
	case d.IsVMEM():
		return m.classifyVMEM(in, d)
	case d.IsVALU():
		return operation{}
	case d.IsSMEM():
		return operation{main: scalarMemory}
	case d.IsDS() && (d.IsAlwaysGDS() || in.Arg(arg.GDS).Imm() != 0):
		return operation{main: gds, sources: gdsSources}
	case d.IsDS():
		return operation{main: lds}
	case d.IsLDSDirect():
		return operation{main: parameterLoad}
	case d.IsExport():
		return operation{sources: exportEvent(in)}
	}
	switch in.Op {
	case op.S_SENDMSG, op.S_SENDMSGHALT, op.S_SENDMSG_RTN_B32, op.S_SENDMSG_RTN_B64:
		return operation{main: message}
	case op.S_GET_BARRIER_STATE_IMM, op.S_GET_BARRIER_STATE_M0:
		return operation{main: scalarMemory}
	case op.S_BARRIER_SIGNAL_ISFIRST_IMM, op.S_BARRIER_SIGNAL_ISFIRST_M0, op.S_BARRIER_LEAVE:
		return operation{main: barrierResult}
	}
	return operation{}
}

func (m *model) classifyVMEM(in *amdgpu.Inst, d *amdgpu.Desc) operation {
	o := operation{main: load}
	switch {
	case in.Op == op.GLOBAL_INV, d.IsLDSTransfer() && in.Op != op.BUFFER_STORE_LDS_DWORD:
		return o
	case in.Op == op.GLOBAL_WB, in.Op == op.GLOBAL_WBINV, in.Op == op.BUFFER_WBL2:
		return operation{main: store}
	case d.IsImage() && !d.MayStore() || d.Has(arg.SSamp):
		o.main = imageEvent(in, d)
	case !d.MayLoad() && !d.MayStore():
		return operation{} // an invalidation
	case d.MayStore() && !returnsData(in, d):
		o.main = store
	}
	if d.MayStore() && m.target.Generation() == 6 {
		o.sources = storeData
	}
	if d.IsFLAT() && !d.IsSegmentSpecificFLAT() {
		m.addFlat(&o, in)
	}
	return o
}

// addFlat puts an operation with a flat address on both counters, unless it is known not to reach LDS.
func (m *model) addFlat(o *operation, in *amdgpu.Inst) {
	reachesLDS, known := mayReachLDS(in)
	switch {
	case known && !reachesLDS:
	case !known && m.flatIsGlobal:
		o.second, o.assumedGlobal = flatLDS, true
	case o.main == store:
		o.main, o.second = flatStore, flatLDS
	default:
		o.main, o.second = flatLoad, flatLDS
	}
}

// mayReachLDS says what a compiler's memory operands tell of a flat access.
func mayReachLDS(in *amdgpu.Inst) (may, known bool) {
	for _, m := range in.Memory() {
		may = may || m.Space == amdgpu.FlatSpace || m.Space == amdgpu.LocalSpace
	}
	return may, len(in.Memory()) > 0
}

// returnsData tells a returning atomic. An image atomic has one opcode for both, and returns if its GLC bit is set.
func returnsData(in *amdgpu.Inst, d *amdgpu.Desc) bool {
	const glc = 1
	return d.NumResults() > 0 && (!d.IsImage() || !d.IsAtomic() || in.Arg(arg.CachePolicy).Imm()&glc != 0)
}

func imageEvent(in *amdgpu.Inst, d *amdgpu.Desc) event {
	switch {
	case !d.Has(arg.DMask):
		return rayTrace
	case d.Has(arg.SSamp), strings.HasPrefix(in.Op.String(), "IMAGE_MSAA_LOAD"):
		return sample
	}
	return load
}

func exportEvent(in *amdgpu.Inst) event {
	const firstPosition, lastPosition, firstParameter = 12, 16, 32
	switch target := in.Arg(arg.ExportTarget).Imm(); {
	case target >= firstParameter:
		return parameterExport
	case target >= firstPosition && target <= lastPosition:
		return positionExport
	}
	return colorExport
}

// expertEvent returns what an instruction raises besides, in expert scheduling mode.
func expertEvent(d *amdgpu.Desc) event {
	switch {
	case d.IsFLAT():
		return flatSources
	case d.IsVMEM():
		return vmemSources
	case d.IsDS():
		return ldsSources
	case !d.IsVALU():
		return noEvent
	case d.IsWMMA(), d.IsSWMMAC(), d.IsDOT():
		return matrixALU
	case d.IsTranscendental():
		return transcendentalALU
	}
	for _, spec := range d.Operands() {
		if spec.Type == amdgpu.Float64 {
			return doubleALU
		}
	}
	return plainALU
}

// setsSchedulingMode reports whether an instruction switches expert scheduling mode, and to what.
// A value from a register is taken to switch it off.
func (m *model) setsSchedulingMode(in *amdgpu.Inst) (expert, sets bool) {
	const schedulingMode, idAndOffset, expertBit = 26, 0x7ff, 2
	if in.Op != op.S_SETREG_IMM32_B32 && in.Op != op.S_SETREG_B32 || m.target.Generation() < 12 {
		return false, false
	}
	// What a register holds is not known, so it may turn the mode on.
	return in.Op == op.S_SETREG_B32 || in.Arg(arg.Imm).Imm()&expertBit != 0, in.Arg(arg.SImm16).Imm()&idAndOffset == schedulingMode
}

// halfLoaded returns the half of its result that a 16-bit load writes, or the whole result for any other.
func halfLoaded(d *amdgpu.Desc, result amdgpu.Reg) span {
	s := spanOf(result)
	if !d.IgnoresTiedSource() || result.Bits() != 32 {
		return s
	}
	switch name := d.Code().String(); {
	case strings.Contains(name, "D16_HI"):
		s.first++
	case !strings.Contains(name, "D16_XY"):
		s.end--
	}
	return s
}

// mayPointSample reports whether an instruction may bypass the sampler, and so finish like a plain load.
func (m *model) mayPointSample(in *amdgpu.Inst) bool {
	return m.target.Has(feature.PointSampleAccel) && strings.HasPrefix(in.Op.String(), "IMAGE_SAMPLE")
}

// returnsToCaller tells a return from a tail call and from the end of the program, which need no wait.
func returnsToCaller(in *amdgpu.Inst, d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.SI_RETURN, op.SI_RETURN_TO_EPILOG, op.SI_WHOLE_WAVE_FUNC_RETURN, op.S_SETPC_B64_return:
		return !in.Is(amdgpu.Local)
	}
	return false
}
