package counter

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// An Event is one way in which an instruction raises a counter.
type Event uint8

// The events.
const (
	NoEvent Event = iota
	VMEMLoad
	VMEMStore
	ImageSample
	RayTrace
	FlatLoad  // a flat operation, in case it reaches memory
	FlatStore // likewise
	FlatLDS   // a flat operation, in case it reaches LDS
	LDSAccess
	GDSAccess
	ScalarMemory
	Message
	BarrierResult
	AsyncCopy
	TensorCopy
	ParameterLoad
	ColorExport
	PositionExport
	ParameterExport
	GDSSources
	StoreData // GFX6 only

	VectorTranslation // of an address: until it ends, the operation may be replayed
	ScalarTranslation

	// The rest arise only in expert scheduling mode.
	PlainALU
	TranscendentalALU
	DoubleALU
	MatrixALU
	LDSSources
	FlatSources
	VMEMSources

	numEvents
)

// A queue says how an event is counted.
type queue struct {
	counter Counter
	order   Event
}

// events describes GFX12, which tells most events apart. See NewModel for the other generations.
var events = [numEvents]struct {
	queue
	name string
}{
	VMEMLoad:          {queue{Load, VMEMLoad}, "load"},
	VMEMStore:         {queue{Store, VMEMStore}, "store"},
	ImageSample:       {queue{Sample, ImageSample}, "image sample"},
	RayTrace:          {queue{BVH, RayTrace}, "ray intersection"},
	FlatLoad:          {queue{Load, VMEMLoad}, "flat load"},
	FlatStore:         {queue{Store, VMEMStore}, "flat store"},
	FlatLDS:           {queue{DS, LDSAccess}, "flat load"},
	LDSAccess:         {queue{DS, LDSAccess}, "LDS operation"},
	GDSAccess:         {queue{DS, GDSAccess}, "GDS operation"},
	ScalarMemory:      {queue{Scalar, NoEvent}, "scalar load"},
	Message:           {queue{Scalar, Message}, "message"},
	BarrierResult:     {queue{Scalar, NoEvent}, "barrier signal"},
	AsyncCopy:         {queue{Async, AsyncCopy}, "asynchronous copy"},
	TensorCopy:        {queue{Tensor, TensorCopy}, "tensor copy"},
	ParameterLoad:     {queue{Export, ParameterLoad}, "parameter load"},
	ColorExport:       {queue{Export, ColorExport}, "export"},
	PositionExport:    {queue{Export, PositionExport}, "position export"},
	ParameterExport:   {queue{Export, ParameterExport}, "parameter export"},
	GDSSources:        {queue{Export, GDSSources}, "GDS operation"},
	StoreData:         {queue{Export, StoreData}, "store"},
	VectorTranslation: {queue{Translation, VectorTranslation}, "memory operation"},
	ScalarTranslation: {queue{Translation, NoEvent}, "scalar load"},
	PlainALU:          {queue{VALUVDst, PlainALU}, "VALU operation"},
	TranscendentalALU: {queue{VALUVDst, TranscendentalALU}, "transcendental"},
	DoubleALU:         {queue{VALUVDst, DoubleALU}, "64-bit VALU operation"},
	MatrixALU:         {queue{VALUVDst, MatrixALU}, "matrix operation"},
	LDSSources:        {queue{VMEMVSrc, LDSSources}, "LDS operation"},
	FlatSources:       {queue{VMEMVSrc, FlatSources}, "memory operation"},
	VMEMSources:       {queue{VMEMVSrc, VMEMSources}, "memory operation"},
}

// String names the kind of operation that raises the event, for messages.
func (e Event) String() string { return events[e].name }

// A Model says how a target counts. A wait for N ends an event when N is 0, or when at least N younger events of the
// same order have followed it.
type Model struct {
	target *amdgpu.Target
	queues [numEvents]queue
	limits [Count]uint8
	layout layout
}

// NewModel returns the model of a target.
func NewModel(t *amdgpu.Target) Model {
	m := Model{target: t, layout: layoutOf(t)}
	for c := range Count {
		m.limits[c] = uint8(m.layout.max(c))
	}
	for e := NoEvent + 1; e < numEvents; e++ {
		q := events[e].queue
		if q.counter = q.counter.On(t); q.counter == Load {
			q.order = VMEMLoad
		}
		m.queues[e] = q
	}
	if t.Generation() < 10 {
		m.queues[FlatLoad].order, m.queues[FlatStore].order, m.queues[FlatLDS].order = NoEvent, NoEvent, NoEvent
	}
	return m
}

// Counter returns the counter that an event raises.
func (m *Model) Counter(e Event) Counter { return m.queues[e].counter }

// Order returns a value shared by the events that leave their counter in the order of their issue.
// It is NoEvent for one that may overtake, or be overtaken by, any other.
func (m *Model) Order(e Event) Event { return m.queues[e].order }

// Max returns a counter's highest value. To wait for that is to wait for nothing.
func (m *Model) Max(c Counter) uint8 { return m.limits[c] }

// An Operation is the events that one instruction raises.
type Operation struct {
	Main    Event // ends when the instruction is complete
	Second  Event // the other counter of a flat operation
	Sources Event // ends when the instruction has no more use for its sources
}

// Raises returns the events of an instruction, apart from those of expert scheduling mode.
func (m *Model) Raises(in *amdgpu.Inst) Operation {
	switch d := in.Desc(); {
	case d.IsVMEM():
		return m.raisedByVMEM(in, d)
	case d.IsVALU() && d.MayLoad() && d.Access().Is(amdgpu.TensorAccess):
		return Operation{Main: TensorCopy}
	case d.IsVALU():
		return Operation{}
	case d.IsSMEM():
		return Operation{Main: ScalarMemory, Sources: m.translation(ScalarTranslation)}
	case d.IsDS() && (d.IsAlwaysGDS() || in.Arg(arg.GDS).Imm() != 0):
		return Operation{Main: GDSAccess, Sources: GDSSources}
	case in.Op == op.DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64:
		return Operation{Main: AsyncCopy}
	case d.IsDS():
		return Operation{Main: LDSAccess}
	case d.IsLDSDirect():
		return Operation{Main: ParameterLoad}
	case d.IsExport():
		return Operation{Sources: exportEvent(in)}
	}
	switch in.Op {
	case op.S_SENDMSG, op.S_SENDMSGHALT, op.S_SENDMSG_RTN_B32, op.S_SENDMSG_RTN_B64:
		return Operation{Main: Message}
	case op.S_GET_BARRIER_STATE_IMM, op.S_GET_BARRIER_STATE_M0:
		return Operation{Main: ScalarMemory}
	case op.S_BARRIER_SIGNAL_ISFIRST_IMM, op.S_BARRIER_SIGNAL_ISFIRST_M0, op.S_BARRIER_LEAVE:
		return Operation{Main: BarrierResult}
	}
	return Operation{}
}

// translation returns an event of xcnt, if the target has that counter.
func (m *Model) translation(e Event) Event {
	return lo.Ternary(m.target.Has(feature.WaitXcnt), e, NoEvent)
}

func (m *Model) raisedByVMEM(in *amdgpu.Inst, d *amdgpu.Desc) Operation {
	o := Operation{Main: VMEMLoad, Sources: m.translation(VectorTranslation)}
	switch {
	case d.Access().Is(amdgpu.AsyncAccess):
		return Operation{Main: AsyncCopy}
	case d.Access().Is(amdgpu.Prefetch):
		return Operation{}
	case in.Op == op.GLOBAL_INV:
		return Operation{Main: VMEMLoad}
	case d.Access().Kind == amdgpu.LoadToLDS:
		return o
	case in.Op == op.GLOBAL_WB, in.Op == op.GLOBAL_WBINV, in.Op == op.BUFFER_WBL2:
		return Operation{Main: VMEMStore}
	case d.IsImage() && !d.MayStore() || d.Has(arg.SSamp):
		o.Main = imageEvent(d)
	case !d.MayLoad() && !d.MayStore():
		return Operation{} // an invalidation
	case d.MayStore() && !ReturnsData(in):
		o.Main = VMEMStore
	}
	if d.MayStore() && m.target.Generation() == 6 {
		o.Sources = StoreData
	}
	if d.IsFLAT() && !d.IsSegmentSpecificFLAT() && mayReachLDS(in) {
		o.Main, o.Second = lo.Ternary(o.Main == VMEMStore, FlatStore, FlatLoad), FlatLDS
	}
	return o
}

// mayReachLDS reports whether a flat access may, for all that a compiler's memory operands tell.
func mayReachLDS(in *amdgpu.Inst) bool {
	return len(in.Memory()) == 0 || slices.ContainsFunc(in.Memory(), func(m amdgpu.MemOperand) bool {
		return m.Space == amdgpu.FlatSpace || m.Space == amdgpu.LocalSpace
	})
}

// ReturnsData reports whether a memory instruction writes its results. An image atomic does if its GLC bit is set.
func ReturnsData(in *amdgpu.Inst) bool {
	const glc = 1
	d := in.Desc()
	return d.NumResults() > 0 && (!d.IsImage() || !d.IsAtomic() || in.Arg(arg.CachePolicy).Imm()&glc != 0)
}

func imageEvent(d *amdgpu.Desc) Event {
	switch {
	case d.ImageKind() == amdgpu.ImageRayTrace:
		return RayTrace
	case d.Has(arg.SSamp), d.ImageKind() == amdgpu.ImageLoadSamples, d.ImageKind() == amdgpu.ImageLoadSample:
		return ImageSample
	}
	return VMEMLoad
}

func exportEvent(in *amdgpu.Inst) Event {
	const firstPosition, lastPosition, firstParameter = 12, 16, 32
	switch target := in.Arg(arg.ExportTarget).Imm(); {
	case target >= firstParameter:
		return ParameterExport
	case target >= firstPosition && target <= lastPosition:
		return PositionExport
	}
	return ColorExport
}
