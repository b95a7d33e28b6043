// Package launch describes what the launch of a kernel provides: the fields of its descriptor, which the hardware obeys,
// and its metadata, which the runtime reads. One table of fields serves source and binaries, for reading and writing.
package launch

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
)

// A Target is an *amdgpu.Target.
type Target interface {
	Has(f feature.Feature) bool
	HasExtra(e feature.Extra) bool
	Generation() int
	WaveSize() int
}

// DescriptorSize is the size of a kernel descriptor in a code object, in bytes.
const DescriptorSize = 64

// A Descriptor is the fields of a kernel descriptor, and the metadata that goes with it.
// Copies of a function share it, so change only a copy of one that a function already has.
type Descriptor struct {
	// Entry is the address at which waves start, or before linking its offset in its section.
	Entry uint64
	// EntryAlignment is the power of two that the entry is sure to be aligned to once it is loaded, or 0 if none is known.
	EntryAlignment int

	target       Target
	bytes        [DescriptorSize]byte
	unknown      uint64 // a bit for each field
	hasUserSGPRs bool
	positions    [numFields]diag.Pos
	metadata     func() (*Metadata, error)
}

// New returns a descriptor with the assembler's defaults, for the target's wave size.
// Until [UserSGPRs] is set, it follows the fields that enable these registers.
func New(t Target) *Descriptor {
	d := &Descriptor{target: t}
	for i := range layouts {
		if l := &layouts[i]; l.preset != 0 && l.isOn(t) {
			d.put(l, l.preset)
		}
	}
	if l := Wave32.layout(t); l != nil && t.WaveSize() == 32 {
		d.put(l, 1)
	}
	return d
}

// Unknown returns a descriptor of which no field is known, as for a shader, whose driver sets up its waves.
func Unknown(t Target) *Descriptor { return &Descriptor{target: t, unknown: 1<<numFields - 1} }

// Decode returns the descriptor that a code object holds.
func Decode(t Target, bytes [DescriptorSize]byte) *Descriptor {
	return &Descriptor{target: t, bytes: bytes, hasUserSGPRs: true}
}

// Bytes returns the descriptor as a code object holds it. The distance to the code is for its writer to fill in.
func (d *Descriptor) Bytes() [DescriptorSize]byte { return d.bytes }

// Get returns a field's value. It is 0 where the target lacks the field, or where the value is not known.
func (d *Descriptor) Get(f Field) int {
	l := f.layout(d.target)
	if l == nil || !d.IsKnown(f) {
		return 0
	}
	held := binary.LittleEndian.Uint32(d.bytes[l.first/32*4:]) >> (l.first % 32) & l.mask()
	return int(l.valueOf(held))
}

// Has reports whether a field is other than 0.
func (d *Descriptor) Has(f Field) bool { return d.Get(f) != 0 }

// IsKnown reports whether the input tells a field's value, if only by leaving it at its default.
func (d *Descriptor) IsKnown(f Field) bool { return d.unknown>>f&1 == 0 }

// Pos returns where a source sets a field, or 0. For the blocks of registers, that is where it counts them.
func (d *Descriptor) Pos(f Field) diag.Pos { return d.positions[min(f, numFields-1)] }

// SetPos says where a source sets a field.
func (d *Descriptor) SetPos(f Field, pos diag.Pos) { d.positions[min(f, numFields-1)] = pos }

// Forget makes a field's value unknown.
func (d *Descriptor) Forget(f Field) {
	if d.unknown |= 1 << f; f.userSGPRs(1) > 0 && !d.hasUserSGPRs {
		d.unknown |= 1 << UserSGPRs
	}
}

// Set changes a field. It fails, and changes nothing, where the target lacks the field or the value does not fit.
func (d *Descriptor) Set(f Field, value int) error {
	l := f.layout(d.target)
	if l == nil {
		return fmt.Errorf("this processor's descriptors have no %s", f)
	}
	switch lowest, highest := l.unit, l.valueOf(l.mask()); {
	case value < lowest || int64(value) > highest:
		return fmt.Errorf("%s must be from %d to %d, not %d", l, lowest, highest, value)
	case l.unit != 0 && value%l.unit != 0:
		return fmt.Errorf("%s must be a multiple of %d, not %d", l, l.unit, value)
	}
	if f.userSGPRs(1) > 0 && !d.hasUserSGPRs {
		count, needed := UserSGPRs.layout(d.target), d.EnabledUserSGPRs()+f.userSGPRs(value-d.Get(f))
		if needed > int(count.mask()) {
			return fmt.Errorf("%s makes %d user SGPRs, past the limit of %d", l, needed, count.mask())
		}
		d.put(count, needed)
	}
	d.put(l, value)
	d.unknown, d.hasUserSGPRs = d.unknown&^(1<<f), d.hasUserSGPRs || f == UserSGPRs
	return nil
}

func (l *layout) mask() uint32 { return math.MaxUint32 >> (32 - l.bits) }

func (l *layout) valueOf(held uint32) int64 {
	if l.unit == 0 {
		return int64(held)
	}
	return (int64(held) + 1) * int64(l.unit)
}

func (l *layout) String() string {
	if l.directive == "" {
		return l.inHeader[0]
	}
	return directivePrefix + l.directive
}

// String returns the field's directive on the oldest processors that have it.
func (f Field) String() string {
	for i := range layouts {
		if layouts[i].field == f {
			return layouts[i].String()
		}
	}
	return fmt.Sprint("field ", uint8(f))
}

func (d *Descriptor) put(l *layout, value int) {
	word, shift := d.bytes[l.first/32*4:], l.first%32
	held := uint32(value)
	if l.unit != 0 {
		held = uint32(value/l.unit - 1)
	}
	binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)&^(l.mask()<<shift)|held<<shift)
}

func blocksOf(count, size int) int { return (count + size - 1) / size }

// SGPRs returns how many SGPRs a field enables.
func (d *Descriptor) SGPRs(f Field) int {
	switch f {
	case WorkgroupIDX, WorkgroupIDY, WorkgroupIDZ:
		if d.target.Has(feature.ArchitectedSGPRs) {
			return 0
		}
		return d.Get(f)
	case PrivateSegment:
		if d.target.Has(feature.ArchitectedFlatScratch) {
			return 0
		}
		return d.Get(f)
	case WorkgroupInfo:
		return d.Get(f)
	}
	return f.userSGPRs(d.Get(f))
}

func (f Field) userSGPRs(value int) int {
	switch f {
	case PrivateSegmentBuffer:
		return 4 * value
	case DispatchPointer, QueuePointer, KernargPointer, DispatchID, FlatScratchInit:
		return 2 * value
	case PrivateSegmentSizeSGPR, WorkgroupCountX, WorkgroupCountY, WorkgroupCountZ, PreloadLength:
		return value
	}
	return 0
}

// EnabledUserSGPRs returns how many user SGPRs the fields enable. [UserSGPRs] should be no less.
func (d *Descriptor) EnabledUserSGPRs() int {
	count := 0
	for f := PrivateSegmentBuffer; f <= PreloadLength; f++ {
		count += d.SGPRs(f)
	}
	return count
}

const sgprBlock = 8

func (d *Descriptor) vgprBlock() int {
	switch t := d.target; {
	case t.Has(feature.With1024AddressableVGPRs):
		return 16
	case t.Has(feature.GFX90AInsts), t.WaveSize() == 32:
		return 8
	}
	return 4
}

// Registers returns the counts that the descriptor holds, which are whole blocks. The VGPRs include the AGPRs that share
// their file, and the SGPRs those that are reserved. From GFX10 on a wave has all SGPRs, whatever the count.
func (d *Descriptor) Registers() (vgprs, sgprs int) {
	return (d.Get(VGPRBlocks) + 1) * d.vgprBlock(), (d.Get(SGPRBlocks) + 1) * sgprBlock
}

// SharedVGPRs returns how many more VGPRs follow those, which both halves of a wave of 64 share.
func (d *Descriptor) SharedVGPRs() int {
	const block = 8
	if d.target.WaveSize() != 64 {
		return 0
	}
	return d.Get(SharedVGPRBlocks) * block
}

// SetRegisters sets the counts that [Descriptor.Registers] returns, rounded up.
func (d *Descriptor) SetRegisters(vgprs, sgprs int) error {
	const fixedByInitBug = 96
	switch {
	case d.target.Generation() >= 10:
		sgprs = 0
	case d.target.Has(feature.SGPRInitBug) && sgprs > fixedByInitBug:
		return fmt.Errorf("a kernel for this processor has at most %d SGPRs, not %d", fixedByInitBug, sgprs)
	case d.target.Has(feature.SGPRInitBug):
		sgprs = fixedByInitBug
	}
	if d.Set(VGPRBlocks, blocksOf(max(vgprs, 1), d.vgprBlock())-1) != nil {
		return fmt.Errorf("a descriptor cannot hold %d VGPRs", vgprs)
	}
	if d.Set(SGPRBlocks, blocksOf(max(sgprs, 1), sgprBlock)-1) != nil {
		return fmt.Errorf("a descriptor cannot hold %d SGPRs", sgprs)
	}
	return nil
}

// Metadata returns what the input's metadata says of the kernel. It returns nil where that does not name the kernel,
// and an error where it cannot be read. It is parsed when it is first asked for.
func (d *Descriptor) Metadata() (*Metadata, error) {
	if d.metadata == nil {
		return nil, nil
	}
	return d.metadata()
}

// SetMetadata says where [Descriptor.Metadata] gets its result.
func (d *Descriptor) SetMetadata(get func() (*Metadata, error)) { d.metadata = get }
