package waitcnt

import (
	"maps"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

// An area is a range of LDS addresses. The zero value stands for an unknown one.
type area struct {
	first, end uint32
	// firstLaneOnly says that this is what the first work-item touches, and that others touch more.
	firstLaneOnly bool
}

// ldsAreas holds what constants in the code tell of its accesses to LDS.
type ldsAreas struct {
	filled  []area // by loads into LDS; the first is the unknown one
	touched map[site][]area
}

// maxAreas bounds the number of areas that are told apart, and with it the size of a state.
const maxAreas = 256

func accessesLDS(o operation, d *amdgpu.Desc) bool {
	return (o.Main == counter.LDSAccess || o.Second == counter.FlatLDS && !o.assumedGlobal) && (d.MayLoad() || d.MayStore())
}

// filledAt returns the number of the area that a load into LDS fills, as a span.
func (l *ldsAreas) filledAt(s site) span {
	if areas := l.touched[s]; len(areas) > 0 {
		return span{end: uint16(max(slices.Index(l.filled, areas[0]), 0))}
	}
	return span{}
}

func (w *walker) findLDSConflicts() {
	for i := range w.pending {
		if p := &w.pending[i]; p.claim == fillsLDS {
			switch proven, possible := overlap(w.lds.filled[p.span.end], w.lds.touched[w.site]); {
			case proven:
				w.addConflict(p, &ldsLoadRule, diag.Established, access{})
			case possible:
				w.addConflict(p, &ldsLoadRule, diag.Suspected, access{})
			}
		}
	}
}

func overlap(filled area, touched []area) (proven, possible bool) {
	if filled == (area{}) || len(touched) == 0 {
		return false, true
	}
	for _, t := range touched {
		proven = proven || t.first < filled.end && filled.first < t.end
		possible = possible || t.firstLaneOnly
	}
	return proven, possible
}

// A constant is the value of a register in the first work-item of a group.
type constant struct {
	value   uint32
	perLane bool // whether other work-items may hold another value
}

type constants map[amdgpu.Reg]constant

// maxConstants bounds the number of registers whose values are followed at once.
const maxConstants = 32

// findLDSAreas propagates constants to the addresses of LDS accesses. It returns nil if nothing loads into LDS.
func findLDSAreas(f *amdgpu.Function, g *flow.Graph) *ldsAreas {
	if !engine.AnyInst(f, func(in *amdgpu.Inst) bool { return in.Desc().IsLDSTransfer() }) {
		return nil
	}
	l := &ldsAreas{filled: []area{{}}, touched: map[site][]area{}}
	entries := make([]constants, len(f.Blocks))
	entries[0] = constants{}
	if f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Fragment {
		entries[0][amdgpu.VGPR(0, 1)] = constant{perLane: true} // the work-item's ID
	}
	g.Solve(func(block int, mark func(int)) {
		known, edges := constants{}, g.Succs[block]
		maps.Copy(known, entries[block])
		for i, insts := 0, f.Blocks[block].Insts; i <= len(insts); i++ {
			for ; len(edges) > 0 && edges[0].Exit == i; edges = edges[1:] {
				if entries[edges[0].To].meet(known) {
					mark(edges[0].To)
				}
			}
			if i < len(insts) {
				l.note(site{Block: int32(block), Index: int32(i)}, known.areas(f.Target, &insts[i]), insts[i].Desc())
				known.run(f.Target, &insts[i])
			}
		}
	})
	return l
}

func (l *ldsAreas) note(s site, areas []area, d *amdgpu.Desc) {
	if len(areas) == 0 {
		delete(l.touched, s)
		return
	}
	l.touched[s] = areas
	if d.IsLDSTransfer() && len(l.filled) < maxAreas && !slices.Contains(l.filled, areas[0]) {
		l.filled = append(l.filled, areas[0])
	}
}

// meet keeps what another path agrees with, and reports whether that is a change.
func (c *constants) meet(other constants) bool {
	if *c == nil {
		*c = maps.Clone(other)
		return true
	}
	before := len(*c)
	maps.DeleteFunc(*c, func(r amdgpu.Reg, value constant) bool {
		otherValue, known := other[r]
		return !known || otherValue != value
	})
	return len(*c) < before
}

func (c constants) of(o amdgpu.Operand) (constant, bool) {
	if o.IsImm() {
		return constant{value: uint32(o.Imm())}, true
	}
	value, known := c[o.Reg()]
	return value, known
}

func (c constants) run(t *amdgpu.Target, in *amdgpu.Inst) {
	result, known := c.evaluate(in)
	if in.Desc().IsCall() {
		clear(c)
	}
	var buffer [8]amdgpu.Reg
	for _, r := range in.AppendDefs(buffer[:0], t) {
		for i := 0; i < r.Dwords() && len(c) > 0; i++ {
			delete(c, r.Resize(r.Dwords()).Slice(i, 1))
		}
	}
	if known && (len(c) < maxConstants || in.Args[0].Reg() == amdgpu.M0) {
		c[in.Args[0].Reg()] = result
	}
}

// evaluate computes the few operations that addresses are commonly made with.
func (c constants) evaluate(in *amdgpu.Inst) (constant, bool) {
	d := in.Desc()
	var compute func(a, b uint32) uint32
	switch d.Base() {
	case op.S_MOV_B32, op.V_MOV_B32_e64:
		value, known := c.of(in.Arg(arg.Src0))
		return value, known && !d.IsDPP() && !d.IsSDWA()
	case op.S_MOVK_I32:
		return constant{value: uint32(int16(in.Arg(arg.SImm16).Imm()))}, in.Arg(arg.SImm16).IsImm()
	case op.S_ADD_U32, op.S_ADD_I32, op.V_ADD_U32_e64, op.V_ADD_CO_U32_e64:
		compute = func(a, b uint32) uint32 { return a + b }
	case op.S_AND_B32, op.V_AND_B32_e64:
		compute = func(a, b uint32) uint32 { return a & b }
	case op.S_OR_B32, op.V_OR_B32_e64:
		compute = func(a, b uint32) uint32 { return a | b }
	case op.S_LSHL_B32:
		compute = func(a, b uint32) uint32 { return a << (b % 32) }
	case op.V_LSHLREV_B32_e64:
		compute = func(a, b uint32) uint32 { return b << (a % 32) }
	default:
		return constant{}, false
	}
	a, knowsA := c.of(in.Arg(arg.Src0))
	b, knowsB := c.of(in.Arg(arg.Src1))
	return constant{compute(a.value, b.value), a.perLane || b.perLane}, knowsA && knowsB && !d.IsDPP() && !d.IsSDWA()
}

// areas returns what an instruction touches in LDS, if that is known.
func (c constants) areas(t *amdgpu.Target, in *amdgpu.Inst) []area {
	d := in.Desc()
	if !d.IsLDSTransfer() && !d.IsDS() {
		return nil
	}
	offset, name := uint32(in.Arg(arg.Offset).Imm()), in.Op.String()
	if d.IsLDSTransfer() {
		const addressMask = 0x3ffff
		base, known := c[amdgpu.M0]
		if !known {
			return nil
		}
		first, bytesPerLane := base.value&addressMask+offset, 4
		if strings.Contains(name, "DWORDX") {
			bytesPerLane = 16
		}
		return []area{{first: first, end: first + uint32(bytesPerLane*t.WaveSize())}}
	}
	base, known := c.of(in.Arg(arg.Addr))
	if !known {
		return nil
	}
	size := uint32(max(in.Arg(arg.Data0).Reg().Bits()/8, 1))
	if !d.Has(arg.Offset0) {
		size = max(size, uint32(in.Arg(arg.VDst).Reg().Bits()/8))
		return []area{{base.value + offset, base.value + offset + size, base.perLane}}
	}
	size = max(size, uint32(in.Arg(arg.VDst).Reg().Bits()/16))
	stride := size
	if strings.Contains(name, "ST64") {
		stride *= 64
	}
	var areas []area
	for _, element := range []arg.Name{arg.Offset0, arg.Offset1} {
		first := base.value + stride*uint32(in.Arg(element).Imm())
		areas = append(areas, area{first, first + size, base.perLane})
	}
	return areas
}
