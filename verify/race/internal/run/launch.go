package run

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/internal/ldssize"
	"github.com/siren/siren/verify/race/internal/expr"
)

// What a value may depend on. Each dword of the arguments has a bit above these, as far as they go.
const (
	// FromData is all for which no value is likely: memory, pointers, and what cannot be computed.
	FromData expr.Inputs = 1 << iota
	// FromShape is the work-item IDs in Y and Z.
	FromShape
	// FromGrid is the workgroup's place in the grid, and the grid's size.
	FromGrid
	// FromSkipped is what a sketch has left out.
	FromSkipped
	fromNothing // a vector register that nothing has set
	fromPolling // a word of LDS that is read again and again
	fromScratch // the descriptor of scratch memory
	firstArgument

	// Guessable is what [Likely] can stand in for.
	Guessable = FromGrid | ^(firstArgument - 1)
)

// Likely gives one value to some of the arguments, and puts the workgroup first in a small grid.
type Likely struct {
	Inputs expr.Inputs
	Value  uint32
}

// The segments that a launch provides get addresses of their own, so that loads from them can be told.
const (
	kernargSegment, dispatchSegment = 0x7a00, 0x7b00 // the upper 32 bits
	segmentStart, segmentSize       = 1 << 28, 1 << 16

	likelyGroups = 4
	dwordBytes   = 4
)

// An argument is one dword of the kernarg segment.
type argument struct {
	name    string
	value   uint32 // if it is known, or else likely whatever the others are
	isKnown bool
	inputs  expr.Inputs
	isSet   bool // whether value is the likely one
}

type environment struct {
	size      [3]int
	arguments map[int]argument
	nextInput expr.Inputs
	pointers  expr.Inputs // the arguments that are known to be such
	// groupIDs and groupCounts are compared by code that asks whether its workgroup is a whole one.
	groupIDs, groupCounts [3]expr.Ref
	packedIDs             expr.Ref
}

func (m *Machine) readArguments(d *launch.Descriptor) {
	metadata, _ := d.Metadata() // package kernel reports what cannot be read
	if metadata == nil {
		return
	}
	var shared []int
	for _, a := range metadata.Arguments {
		stem, axis := a.Kind, 0
		if i := strings.LastIndexByte(a.Kind, '_'); i >= 0 && i == len(a.Kind)-2 {
			stem, axis = a.Kind[:i], min(int(a.Kind[i+1]-'x'), 2)
		}
		first := a.Offset &^ (dwordBytes - 1)
		switch stem {
		case "hidden_group_size", "hidden_remainder": // the code picks the one that is this workgroup's size
			m.arguments[first] = argument{isKnown: true, value: m.arguments[first].value | uint32(m.size[axis])<<(8*(a.Offset-first))}
		case "hidden_block_count":
			m.arguments[first] = argument{inputs: FromGrid, value: likelyGroups, isSet: true}
			m.groupCounts[axis] = m.argument(first)
		case "hidden_global_offset":
			m.arguments[first], m.arguments[first+dwordBytes] = argument{inputs: FromGrid, isSet: true}, argument{inputs: FromGrid, isSet: true}
		case "dynamic_shared_pointer":
			shared = append(shared, first)
		case "by_value":
			if m.arguments[first] = (argument{name: a.Name}); a.Size == 2*dwordBytes { // more likely one number than two
				m.arguments[first+dwordBytes] = argument{name: a.Name, isSet: true}
			}
		default:
			if a.Size == 2*dwordBytes {
				pointer := argument{inputs: FromData | m.newInput(), isSet: true}
				m.arguments[first], m.arguments[first+dwordBytes], m.pointers = pointer, pointer, m.pointers|pointer.inputs&Guessable
			}
		}
	}
	const alignment = 1024
	fixed := (d.Get(launch.GroupSegmentSize) + alignment - 1) &^ (alignment - 1)
	for i, offset := range shared {
		room := (ldssize.Most(m.target) - fixed) / len(shared) &^ (alignment - 1)
		m.arguments[offset] = argument{isKnown: true, value: uint32(fixed + i*room)}
	}
}

func (m *Machine) newInput() expr.Inputs {
	input := m.nextInput
	m.nextInput = max(input<<1, input)
	return input
}

// argument returns a dword of the kernarg segment.
func (m *Machine) argument(offset int) expr.Ref {
	a := m.arguments[offset]
	if a.inputs == 0 && !a.isKnown {
		a.inputs = m.newInput()
		m.arguments[offset] = a
	}
	switch isLikely := a.inputs&m.likely.Inputs != 0 && a.inputs&FromData == 0; {
	case a.isKnown, isLikely && a.isSet:
		return expr.Const(a.value)
	case isLikely:
		return expr.Const(m.likely.Value)
	}
	return m.Unknown(expr.Unknown{Name: expr.Mix(kernargSegment, uint64(offset)), Inputs: a.inputs})
}

// ArgumentNames returns the names of the arguments among some inputs, by their offsets.
func (m *Machine) ArgumentNames(inputs expr.Inputs) map[int]string {
	names := map[int]string{}
	for offset, a := range m.arguments {
		if a.inputs&inputs&Guessable&^FromGrid != 0 && !a.isSet {
			names[offset] = cmp.Or(a.name, fmt.Sprint("the argument at byte ", offset))
		}
	}
	return names
}

func (m *Machine) ofGrid(name uint64, likely int) expr.Ref {
	if m.likely.Inputs&FromGrid != 0 {
		return expr.Const(uint32(likely))
	}
	return m.Unknown(expr.Unknown{Name: expr.Mix(dispatchSegment, name), Inputs: FromGrid})
}

// provided returns the dword at an address, if it lies among the arguments or in the dispatch packet.
func (m *Machine) provided(address uint64) (expr.Ref, bool) {
	const sizeXY, sizeZ, gridX, gridZ = 4, 8, 12, 20
	offset := int(uint32(address)) - segmentStart
	switch segment := address >> 32; {
	case offset < 0 || offset >= segmentSize:
	case segment == kernargSegment:
		return m.argument(offset), true
	case segment != dispatchSegment:
	case offset == sizeXY:
		return expr.Const(uint32(m.size[0] | m.size[1]<<16)), true
	case offset == sizeZ:
		return expr.Const(uint32(m.size[2])), true
	case offset >= gridX && offset <= gridZ:
		return m.ofGrid(uint64(offset), likelyGroups*m.size[(offset-gridX)/dwordBytes]), true
	default:
		return m.Unknown(expr.Unknown{Name: address, Inputs: FromData}), true
	}
	return 0, false
}

// launchInputs returns what the descriptor has the hardware set. Without one, only the work-item IDs have a known place.
func (m *Machine) launchInputs() []amdgpu.LaunchInput {
	d := m.descriptor
	if d == nil || !d.IsKnown(launch.WorkItemIDs) {
		d = launch.Unknown(m.target)
		_ = d.Set(launch.WorkItemIDs, min(m.size[1]*m.size[2]-1, 1)+min(m.size[2]-1, 1)) // 0 to 2 always fit
	}
	return m.target.LaunchInputs(d)
}

// makeIDs makes the values that tell the waves and the lanes apart.
func (m *Machine) makeIDs() {
	const waveIDShift = 25
	size, waveSize := m.size, m.target.WaveSize()
	var ids [3][]amdgpu.LaunchInput
	for _, input := range m.inputs {
		if input.Field == launch.WorkItemIDs {
			ids[input.Reg.Number()] = append(ids[input.Reg.Number()], input)
		}
	}
	for number, inputs := range ids {
		if len(inputs) == 0 {
			continue
		}
		id := m.Table(expr.ByWave|expr.ByLane, FromShape*expr.Inputs(min(number, 1)), func(wave, lane int) (packed uint32) {
			item := wave*waveSize + lane
			for _, input := range inputs {
				packed |= uint32([...]int{item % size[0], item / size[0] % size[1], item / size[0] / size[1]}[input.Index]) << input.Shift
			}
			return packed
		})
		if m.fixed[amdgpu.VGPR(number, 1)] = id; len(inputs) > 1 {
			m.packedIDs = id
		}
	}
	if m.target.Has(feature.ArchitectedSGPRs) {
		m.fixed[amdgpu.TTMP(8, 1)] = m.Table(expr.ByWave, 0, func(wave, _ int) uint32 { return uint32(wave) << waveIDShift })
	}
	for i := range waveSize / 32 {
		active := func(wave, _ int) uint32 {
			return uint32(uint64(1<<min(size[0]*size[1]*size[2]-wave*waveSize, waveSize)-1) >> (32 * i))
		}
		if m.fixed[amdgpu.EXEC.Slice(i, 1)] = expr.Full; size[0]*size[1]*size[2]%waveSize != 0 {
			m.fixed[amdgpu.EXEC.Slice(i, 1)] = m.Table(expr.ByWave, 0, active)
		}
	}
}

// start sets the registers as a launch does.
func (g *group) start() {
	var unset expr.Ref
	g.registers = g.registerFiles.Take(usualSlots)[:firstVectorSlot]
	for slot := range g.registers {
		if slot%expr.MaxParts == 0 {
			unset = g.Unknown(expr.Unknown{Name: uint64(slot / expr.MaxParts), Inputs: FromData})
		}
		g.registers[slot] = unset.Part(slot % expr.MaxParts)
	}
	for r, value := range g.fixed {
		*g.cell(slotOf(r)) = value
	}
	g.scc = g.unknownCondition(0)
	g.setExec(g.readMask(g.target.EXEC().Operand()))
	for _, input := range g.inputs {
		first := g.cell(slotOf(input.Reg))
		switch input.Field {
		case launch.KernargPointer:
			*first, *g.cell(slotOf(input.Reg) + 1) = segmentStart, kernargSegment
		case launch.DispatchPointer:
			*first, *g.cell(slotOf(input.Reg) + 1) = segmentStart, dispatchSegment
		case launch.PreloadLength:
			*first = g.argument(input.Index)
		case launch.PrivateSegmentBuffer:
			*first = g.Unknown(expr.Unknown{Name: uint64(input.Reg), Inputs: FromData | fromScratch})
		case launch.WorkgroupIDX, launch.WorkgroupIDY, launch.WorkgroupIDZ:
			*first = g.ofGrid(uint64(input.Reg), 0)
			g.groupIDs[input.Field-launch.WorkgroupIDX] = *first
		}
	}
}
