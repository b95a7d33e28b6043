package waitcnt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
)

// An area is a half-open range of LDS addresses.
type area struct{ first, end uint64 }

func (a area) overlaps(other area) bool { return a.first < other.end && other.first < a.end }

// An extent is what one element of an access touches in LDS.
type extent struct {
	possible area
	sure     area // what the first wave is known to touch; it may be empty
}

func anywhere() extent { return extent{possible: area{0, 1 << 33}} }

// ldsAreas says where a function accesses LDS. It asks for values only once an access meets a load into LDS.
type ldsAreas struct {
	p      *flow.Prepared
	filled []extent // by loads into LDS; the first is anywhere
	fills  map[site]uint16
	values *flow.Values // of the addresses
}

// maxAreas bounds the number of areas that are told apart, and with it the size of a state.
const maxAreas = 256

func accessesLDS(o operation, d *amdgpu.Desc) bool {
	return isCopy(o.Main) && isTransfer(d) ||
		(o.Main == counter.LDSAccess || o.Second == counter.FlatLDS && !o.assumedGlobal) && (d.MayLoad() || d.MayStore())
}

func isTransfer(d *amdgpu.Desc) bool {
	return d.IsVALU() && (d.Access().Kind == amdgpu.LoadToLDS || d.Access().Kind == amdgpu.StoreFromLDS)
}

func findLDSAreas(p *flow.Prepared) *ldsAreas {
	l, m0 := &ldsAreas{p: p, filled: []extent{anywhere()}, fills: map[site]uint16{}}, p.Values(amdgpu.M0)
	for block, b := range p.Function.Blocks {
		for i := range b.Insts {
			switch at, in := (site{Block: int32(block), Index: int32(i)}), &b.Insts[i]; {
			case !in.Desc().IsLDSTransfer():
			case in.Desc().Access().Is(amdgpu.AsyncAccess):
				l.fills[at] = l.number(l.touchedAt(at)[0])
			default:
				l.fills[at] = l.number(filledBy(p.Function.Target, in, m0.At(at, amdgpu.M0)))
			}
		}
	}
	return l
}

func (l *ldsAreas) number(filled extent) uint16 {
	if len(l.filled) < maxAreas && !slices.Contains(l.filled, filled) {
		l.filled = append(l.filled, filled)
	}
	return uint16(max(slices.Index(l.filled, filled), 0))
}

// filledAt returns the number of the area that a load into LDS fills, as a span.
func (l *ldsAreas) filledAt(s site) span { return span{end: l.fills[s]} }

func filledBy(t *amdgpu.Target, in *amdgpu.Inst, m0 flow.Value) extent {
	const addressMask = 0x3ffff
	access, offset := in.Desc().Access(), uint64(in.Arg(arg.Offset).Imm())
	size := uint64(int(access.Stride) * t.WaveSize())
	low, high := m0.Range()
	switch {
	case size == 0, offset > addressMask:
	case low == high:
		first := uint64(low&addressMask) + offset
		return extent{area{first, first + size}, area{first, first + size}}
	case high <= addressMask:
		return extent{possible: area{uint64(low) + offset, uint64(high) + offset + size}}
	}
	return anywhere()
}

// touchedAt returns what the elements of an access touch.
func (l *ldsAreas) touchedAt(at site) []extent {
	in := l.p.Inst(at)
	access, address := in.Desc().Access(), ldsAddress(in)
	if access.Bytes == 0 || address == amdgpu.NoReg || access.Is(amdgpu.FromSecondPlace) {
		return []extent{anywhere()}
	}
	if l.values == nil {
		l.values = l.p.Values(ldsAddresses(l.p.Function)...)
	}
	offsets := []int64{in.Arg(arg.Offset).Imm()}
	if access.Elements == 2 {
		offsets = []int64{int64(access.Stride) * in.Arg(arg.Offset0).Imm(), int64(access.Stride) * in.Arg(arg.Offset1).Imm()}
	}
	base := l.values.At(at, address)
	low, high := base.Range()
	touched := make([]extent, len(offsets))
	for i, offset := range offsets {
		from := func(address uint32) uint64 { return uint64(address) + uint64(offset) }
		if touched[i] = anywhere(); from(high) < 1<<32 { // or else it wraps around
			touched[i].possible = area{from(low), from(high) + uint64(access.Bytes)}
		}
		if first, isKnown := base.InFirstWorkItem(); isKnown {
			touched[i].sure = area{from(first), from(first) + uint64(access.Bytes)}
		}
	}
	return touched
}

// ldsAddress returns the register that holds each lane's address in LDS, or NoReg.
func ldsAddress(in *amdgpu.Inst) amdgpu.Reg {
	switch d := in.Desc(); {
	case d.IsDS():
		return in.Arg(arg.Addr).Reg()
	case d.IsVMEM() && d.Access().Is(amdgpu.AsyncAccess):
		return in.Arg(lo.Ternary(d.Access().Kind == amdgpu.LoadToLDS, arg.VDst, arg.VData)).Reg()
	}
	return amdgpu.NoReg
}

func ldsAddresses(f *amdgpu.Function) (regs []amdgpu.Reg) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if r := ldsAddress(&b.Insts[i]); r != amdgpu.NoReg && !slices.Contains(regs, r) {
				regs = append(regs, r)
			}
		}
	}
	return regs
}

func (w *walker) findLDSConflicts() {
	isReported, isDecided := w.LDSOverlaps[w.inst]
	reportsDoubts := !isDecided && w.Severity(diag.Suspected) != diag.SeverityOff
	var touched []extent
	for i := 0; i < len(w.pending) && !isReported; i++ {
		p := &w.pending[i]
		if !w.mayDisturb(p) {
			continue
		}
		// Addresses cost more than the rest of the check, so ask for them only where they can change the verdict.
		filled, proven, possible := w.lds.filled[p.span.end], false, true
		if filled.sure != (area{}) || reportsDoubts && filled != anywhere() {
			if touched == nil {
				touched = w.lds.touchedAt(w.site)
			}
			proven, possible = overlap(filled, touched)
		}
		if proven || possible && reportsDoubts {
			w.addConflict(p, &ldsLoadRule, lo.Ternary(proven, diag.Established, diag.Suspected), access{})
		}
	}
}

// mayDisturb reports whether the current access to LDS conflicts with a claim, if their addresses meet.
// Copies of one kind complete in order.
func (w *walker) mayDisturb(p *pending) bool {
	kind := w.desc.Access().Kind
	return p.event != w.operation.Main &&
		(p.claim == fillsLDS || p.claim == readsLDS && kind != amdgpu.LoadAccess && kind != amdgpu.StoreFromLDS)
}

func overlap(filled extent, touched []extent) (proven, possible bool) {
	for _, t := range touched {
		proven, possible = proven || filled.sure.overlaps(t.sure), possible || filled.possible.overlaps(t.possible)
	}
	return proven, possible
}
