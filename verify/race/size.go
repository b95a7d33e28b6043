package race

import (
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/race/internal/run"
)

// mostItems is the largest workgroup. It is also what HIP states as the maximum of a kernel that has no launch bounds.
const mostItems = 1024

// A size is that of the workgroup, and how sure it is.
type size struct {
	extent    [3]int
	basis     sizeBasis
	isDefault bool // so the kernel may well be meant for fewer
	// mustFill marks a part of a maximum that was chosen. Only a kernel that then uses its LDS to the last byte is meant for it.
	mustFill bool
}

type sizeBasis uint8

const (
	stated  sizeBasis = iota
	assumed           // from the metadata's maximum
	guessed           // so nothing is decided, and a race is a warning
)

func usualSize() size { return size{extent: [3]int{256, 1, 1}, basis: guessed, isDefault: true} }

func (s size) items() int { return s.extent[0] * s.extent[1] * s.extent[2] }

func (s size) isValid() bool {
	return lo.EveryBy(s.extent[:], func(n int) bool { return n >= 1 && n <= mostItems }) && s.items() <= mostItems
}

func (s size) String() string {
	if s.extent[0] == s.items() {
		return fmt.Sprint(s.extent[0])
	}
	return fmt.Sprintf("%d by %d", s.extent[0], s.extent[1])
}

// size returns the size to start with, and false where the function is not known to be the code of a workgroup.
func (k *kernel) size() (size, bool) {
	metadata := *launch.NewMetadata()
	if d := k.Function.Launch(); d != nil {
		if m, _ := d.Metadata(); m != nil { // package kernel reports what cannot be read
			metadata = *m
		}
	}
	if _, bounds, isStated := strings.Cut(k.Function.Attributes, `"amdgpu-flat-work-group-size"="`); isStated {
		_, _ = fmt.Sscanf(bounds, "%d,%d", new(int), &metadata.MaxWorkgroupSize) // or else it stays unstated
	}
	required, given := size{extent: metadata.RequiredWorkgroupSize}, size{extent: k.options.Launch.Workgroup}
	most := size{extent: [3]int{min(metadata.MaxWorkgroupSize, k.mostThatFit()), 1, 1}, basis: assumed, isDefault: metadata.MaxWorkgroupSize == mostItems}
	switch kind := k.Function.Kind; {
	case kind == amdgpu.Callable:
	case required.isValid():
		return required, true
	case kind == amdgpu.Shader:
	case given.isValid():
		return given, true
	case most.isValid():
		return most, true
	case kind == amdgpu.Kernel, k.endsProgram && len(k.barriers) > 0:
		return usualSize(), true
	}
	return size{}, false
}

// mostThatFit returns how many work-items the registers leave room for.
func (k *kernel) mostThatFit() int {
	const simds = 4
	t, d := k.Function.Target, k.Function.Launch()
	if d == nil || !d.IsKnown(launch.VGPRBlocks) {
		return mostItems
	}
	vgprs, _ := d.Registers()
	return simds * t.WaveSize() * t.Occupancy(vgprs, 0)
}

// survey runs the kernel with the size that is stated, or else with the largest that makes sense of its addresses.
// It returns nil if the function cannot be run. It shows each path of the size that it keeps to see, which may be nil.
func (k *kernel) survey(see func(*survey, *run.Trace)) *survey {
	first, ok := k.size()
	if !ok {
		return nil
	}
	k.isOneWave = first.items() <= k.Function.Target.WaveSize()
	var others []size
	if s, isKept := k.cover(first, see, func(s *survey) bool { others = k.otherSizes(s); return len(others) == 0 }); isKept {
		return s
	}
	for _, other := range others {
		if s, isKept := k.cover(other, see, (*survey).isPlausible); isKept {
			return s
		}
	}
	if others[0].basis == guessed {
		first = others[0]
	}
	s, _ := k.cover(first, see, func(*survey) bool { return true })
	return s
}

// otherSizes returns what else to try after a first path, best first.
func (k *kernel) otherSizes(s *survey) (sizes []size) {
	switch most, waveSize := s.size.items(), k.Function.Target.WaveSize(); {
	case s.size.basis == stated:
	case s.inputs&run.FromShape != 0:
		return shapesWithin(most)
	case !s.isPlausible() && s.size.isDefault:
		fewest := waveSize * lo.Ternary(s.exceeds(), 1, 2)
		for items := mostItems / 2; items >= fewest; items /= 2 {
			if items < most {
				sizes = append(sizes, size{extent: [3]int{items, 1, 1}, basis: s.size.basis})
			}
		}
	case len(s.outside) > 0:
		for items := most; items%(2*waveSize) == 0; items /= 2 {
			sizes = append(sizes, size{extent: [3]int{items / 2, 1, 1}, basis: assumed, mustFill: true})
		}
	}
	return sizes
}

// shapesWithin returns the likely workgroups of up to two dimensions that have at most so many work-items, best first.
func shapesWithin(most int) (shapes []size) {
	extents := [][3]int{{16, 16, 1}, {32, 32, 1}, {32, 8, 1}, {64, 4, 1}, {8, 8, 1}}
	if side := int(math.Sqrt(float64(most))); side*side == most {
		extents = append(extents, [3]int{side, side, 1})
	}
	extents = append(extents, [3]int{most / 2, 2, 1})
	for rows := 1; rows < most && most%rows == 0; rows *= 2 {
		extents = append(extents, [3]int{most / rows, rows, 1})
	}
	for _, extent := range lo.Uniq(extents) {
		if shape := (size{extent: extent, basis: guessed}); shape.isValid() && shape.items() <= most {
			shapes = append(shapes, shape)
		}
	}
	return shapes
}
