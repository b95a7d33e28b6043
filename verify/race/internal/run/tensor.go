package run

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/ldssize"
	"github.com/siren/siren/verify/race/internal/expr"
)

// A tile is the part of LDS that a tensor copy fills or reads: runs of bytes with padding between them.
type tile struct{ start, bytes, run, padding int }

// copyTensor records one access for each wave, since each has a descriptor of its own and EXEC plays no part.
func (g *group) copyTensor(s *step) {
	var descriptor []expr.Ref
	for _, name := range [...]arg.Name{arg.VAddr, arg.VAddr1} {
		descriptor = g.appendWhole(descriptor, s.Arg(name))
	}
	kind := kindOf(s.Desc().Access())
	g.noteGlobal(kind == Read, descriptor)
	g.use(expr.Full, descriptor...)
	var source []expr.Ref // waves that copy the same tile to the same place agree
	if kind == Write {
		source = descriptor
	}
	data := g.loaded(s, source, expr.ByWave*expr.Spread(1-min(len(source), 1)))
	if kind == Read {
		g.use(expr.Full, data)
	}
	for wave := range lanes.Of(uint64(g.waves)) {
		a := Access{Kind: kind, Waves: 1 << wave, Footprint: g.newFootprint(), Data: [4]expr.Ref{data}, IsWhole: true}
		t, isKnown := g.tileOf(descriptor, wave, s.Arg(arg.VAddr2).IsReg() && !s.Arg(arg.VAddr2).Reg().IsNull())
		if a.Footprint.IsPartial = !isKnown; !isKnown {
			for _, r := range descriptor {
				a.Footprint.AddressInputs |= g.Inputs(r) &^ FromData
			}
		}
		for at := 0; at < t.bytes; at += t.run {
			a.Footprint.Spots = append(a.Footprint.Spots, Spot{Address: int32(at / t.run * (t.run + t.padding)), Wave: uint8(wave), Lanes: expr.Mask{Sure: 1, May: 1}})
			g.Work--
		}
		a.Footprint.Waves = a.Waves
		a.Offset, a.Bytes = int32(t.start), int32(t.run)
		g.record(s, &a)
	}
}

// tileOf reads the first two groups of a descriptor. It knows tiles of two dimensions that are copied at once.
func (g *group) tileOf(descriptor []expr.Ref, wave int, hasMoreGroups bool) (t tile, isKnown bool) {
	const (
		control, address, layout, width, height = 0, 1, 4, 7, 8 // dwords
		words                                   = 12
	)
	isKnown = len(descriptor) == words
	field := func(dword, shift, bits int) int {
		if !isKnown {
			return 0
		}
		v, mask := g.Exact.Lanes(descriptor[dword], wave).At(0), uint32(1<<bits-1)
		isKnown = v.Knows(mask << shift)
		return int(v.Bits >> shift & mask)
	}
	if field(control, 0, 2) == 0 {
		return tile{}, isKnown
	}
	t = tile{start: field(address, 0, 32), bytes: field(width, 16, 16) * max(field(height, 0, 16), 1) << field(layout, 16, 2)}
	isPlain := field(control, 30, 2) == 0 && field(layout, 18, 2) == 0 && (!hasMoreGroups || field(height, 16, 16) == 0)
	if t.run = t.bytes; field(layout, 20, 1) != 0 {
		t.run, t.padding = min(2*dwordBytes<<field(layout, 22, 3), t.bytes), dwordBytes*(field(layout, 25, 7)+1)
	}
	if !isKnown || !isPlain || t.bytes > ldssize.Most(g.target) || t.bytes%max(t.run, 1) != 0 {
		return tile{}, false
	}
	return t, true
}
