package race

import (
	"slices"

	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/race/internal/expr"
	"github.com/siren/siren/verify/race/internal/run"
)

const dwordBytes = 4

// stride returns how many bytes from one on are judged alike: up to the end of a register of either access.
func stride(a *run.Access, x *run.Spot, b *run.Access, y *run.Spot, at int64) int64 {
	switch first, second := at-a.Start(x), at-b.Start(y); {
	case a.IsWhole && b.IsWhole:
		return int64(a.Bytes)
	case first%dwordBytes == 0 && second%dwordBytes == 0:
		return dwordBytes
	}
	return 1
}

// lanesThatMatter returns the lanes of a spot, but of a read only those that use what they get from a byte.
func (p *path) lanesThatMatter(a *run.Access, spot *run.Spot, at int64) expr.Mask {
	if a.Kind != run.Read || p.IsCut {
		return spot.Lanes
	}
	if p.hasDemand>>spot.Wave&1 == 0 {
		p.demands[spot.Wave] = p.machine.Demand(p.Uses, int(spot.Wave), p.demands[spot.Wave])
		p.hasDemand |= 1 << spot.Wave
	}
	demand := p.demands[spot.Wave]
	if a.IsWhole {
		if slices.ContainsFunc(a.Data[:], func(r expr.Ref) bool { return r != 0 && demand.Of(r) != 0 }) {
			return spot.Lanes
		}
		return expr.Mask{}
	}
	using := demand.Of(a.Data[(at-a.Start(spot))/dwordBytes])
	return expr.Mask{Sure: spot.Lanes.Sure & using, May: spot.Lanes.May & using}
}

// An outcome says whether the order of two accesses makes a difference.
type outcome uint8

const (
	unknown outcome = iota
	equal
	different
)

// compare returns equal if two writes agree, or if a write only repeats what the reader's own wave has written.
func (p *path) compare(a *run.Access, x *run.Spot, b *run.Access, y *run.Spot, at int64) outcome {
	if a.Kind == run.Read {
		a, x, b, y = b, y, a, x
	}
	if a.Kind == run.Write && b.Kind == run.Read {
		own := p.originOf(readByte{b, y.Wave, at})
		b, y = own.write, own.spot
	}
	if b == nil || a.Kind != run.Write || b.Kind != run.Write {
		return unknown
	}
	count := min(stride(a, x, b, y, at), dwordBytes, a.Start(x)+int64(a.Bytes)-at, b.Start(y)+int64(b.Bytes)-at)
	first, firstSkew := p.written(a, x, at)
	second, secondSkew := p.written(b, y, at)
	switch bits := uint32(1<<(8*count) - 1); {
	case first == second && firstSkew == secondSkew:
		return equal
	case a.IsWhole || b.IsWhole:
	case first.Knows(bits<<(8*firstSkew)) && second.Knows(bits<<(8*secondSkew)):
		if (first.Bits>>(8*firstSkew)^second.Bits>>(8*secondSkew))&bits == 0 {
			return equal
		}
		return different
	}
	return unknown
}

// written returns the register that a write takes a byte from, and which of its bytes that is.
func (p *path) written(a *run.Access, spot *run.Spot, at int64) (expr.Value, int64) {
	offset, dword := at-a.Start(spot), int64(0)
	if !a.IsWhole {
		offset, dword = offset%dwordBytes, offset/dwordBytes
	}
	lane := lanes.First(spot.Lanes.May)
	if spot.Lanes.Sure != 0 {
		lane = lanes.First(spot.Lanes.Sure)
	}
	return p.machine.Exact.Lanes(a.Data[dword], int(spot.Wave)).At(lane), offset
}

// A readByte is a byte as one wave reads it.
type readByte struct {
	read *run.Access
	wave uint8
	at   int64
}

// An origin is the write that a byte comes from. It is zero if that is not known.
type origin struct {
	write *run.Access
	spot  *run.Spot
}

// originOf remembers its answers, since each write that meets a read asks again.
func (p *path) originOf(b readByte) origin {
	o, isKnown := p.origins[b]
	if !isKnown {
		if p.origins == nil {
			p.origins = map[readByte]origin{}
		}
		o.write, o.spot = p.lastWrite(b.read, b.wave, b.at)
		p.origins[b] = o
	}
	return o
}

// lastWrite returns the write that a read is sure to see if no other wave interferes, if that came since the last barrier.
func (p *path) lastWrite(read *run.Access, wave uint8, at int64) (*run.Access, *run.Spot) {
	end, _ := slices.BinarySearchFunc(p.writes, read, byTime)
	for _, w := range slices.Backward(p.writes[:end]) {
		if p.machine.Work -= 2; w.Lo != read.Lo {
			break
		}
		if !w.Has(wave) {
			continue
		}
		for spots := w.From(at); len(spots) > 0 && w.Start(&spots[0]) <= at; spots = spots[1:] {
			if spots[0].Wave != wave {
				continue
			}
			if spots[0].Lanes.Sure == 0 || w.Queue != read.Queue && w.Done > read.Issue || w.Bytes < min(read.Bytes, dwordBytes) {
				return nil, nil
			}
			return w, &spots[0]
		}
	}
	return nil, nil
}
