package race

import (
	"iter"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/run"
)

// An LDSAccess is where the lanes of one wave go when they run an instruction.
type LDSAccess struct {
	Inst *amdgpu.Inst
	Wave int
	// Active has the lanes that may be active, and Sure those that are.
	Active, Sure uint64
	// An active lane touches Bytes bytes at its address plus each of Offsets, of which ds_read2 and the like have two.
	Addresses [64]uint32
	Offsets   []uint32
	Bytes     int
	Certainty Certainty
	// Workgroup is the size that was run. IsGuess says that neither the code nor the options gave one.
	Workgroup [3]int
	IsGuess   bool
}

// A Certainty says what the addresses of an access are worth.
type Certainty uint8

// The certainties.
const (
	// Unknown addresses depend on data, or lie apart by an unknown amount. Tensor copies have no lanes, and are unknown too.
	Unknown Certainty = iota
	// Relative addresses are right but for an unknown base that all lanes share, such as an argument.
	Relative
	// Absolute addresses are right as they stand.
	Absolute
)

// LDSAccesses runs a workgroup as the check does, and yields the accesses of each wave. Each is valid until the next.
// An instruction may come several times, with the addresses of other trips and paths, or never if no path reaches it.
// A fragment is taken for the start of a kernel. Callable functions and shaders have no known work-items, and give nothing.
func LDSAccesses(p *flow.Prepared, options pass.Options) iter.Seq[*LDSAccess] {
	return func(yield func(*LDSAccess) bool) {
		k := scan(p, pass.Options{Launch: options.Launch, Done: options.Done})
		if k == nil || len(k.accesses) == 0 {
			return
		}
		size, ok := k.size()
		if !ok && p.Function.Kind != amdgpu.Fragment {
			return
		} else if !ok {
			size = usualSize()
		}
		k.program = run.NewProgram(p, new(run.Memory), options.Done)
		if size.basis != stated && k.dependsOnShape(size) {
			size = append(shapesWithin(size.items()), size)[0]
		}
		k.listAccesses(size, yield)
	}
}

func (k *kernel) dependsOnShape(size size) bool {
	for t := range k.program.NewSketch(size.extent, budget, k.accesses).Paths(run.Goal{Sites: k.accesses, MostPaths: 1}) {
		return slices.ContainsFunc(t.Accesses, func(a *run.Access) bool { return a.Footprint.AddressInputs&run.FromShape != 0 })
	}
	return false
}

func (k *kernel) listAccesses(size size, yield func(*LDSAccess) bool) {
	type pattern struct {
		site      flow.Site
		footprint *run.Footprint
		offset    int32
	}
	m, shown := k.program.NewMachine(size.extent, budget), map[pattern]run.Waves{}
	access := LDSAccess{Workgroup: size.extent, IsGuess: size.basis == guessed}
	for t := range m.Paths(run.Goal{Sites: k.accesses, MostPaths: mostPaths}) {
		for _, a := range t.Accesses {
			key := pattern{a.Site, a.Footprint, a.Offset}
			if a.Element > 0 {
				continue
			}
			for wave := range lanes.Of(uint64(a.Waves & a.Footprint.Waves &^ shown[key])) {
				if access.fill(m, a, wave); k.options.IsCancelled() || !yield(&access) {
					return
				}
			}
			shown[key] |= a.Waves
		}
	}
}

func (l *LDSAccess) fill(m *run.Machine, a *run.Access, wave int) {
	layout, _ := lds.LayoutOf(a.Inst)
	l.Inst, l.Wave, l.Bytes, l.Offsets = a.Inst, wave, int(a.Bytes), l.Offsets[:0]
	for _, offset := range layout.Offsets[:layout.Elements] {
		l.Offsets = append(l.Offsets, uint32(offset))
	}
	active, isKnown, hasBase := m.Addresses(a.Footprint, wave, &l.Addresses)
	for lane := range lanes.Of(active.May) {
		l.Addresses[lane] += uint32(int(a.Offset) - layout.Offsets[0])
	}
	switch l.Active, l.Sure = active.May, active.Sure; {
	case !isKnown:
		l.Certainty = Unknown
	case hasBase:
		l.Certainty = Relative
	default:
		l.Certainty = Absolute
	}
}
