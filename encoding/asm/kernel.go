package asm

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/internal/align"
	"github.com/siren/siren/encoding/internal/metadata"
)

// A kernel is what a source declares of an entry point. Its counts may depend on functions that come later.
type kernel struct {
	name      string
	pos       diag.Pos
	fields    []field
	hasHeader bool             // as in code object version 2, instead of a descriptor
	shader    *metadata.Shader // set for an entry point of PAL's, which has no fields
}

// A field is one line of a kernel's descriptor or header.
type field struct {
	name  string // without ".amdhsa_"
	place macro.Place
	pos   diag.Pos
	now   expr.Value
	later *macro.Closure // nil where the value is known at once
}

func (f *field) value() (n int, isKnown bool) {
	v := f.now
	if f.later != nil {
		v = f.later.Value()
	}
	return int(v.N), v.IsNumber()
}

func (r *reader) openKernel(name string) *kernel {
	const typicalFields = 40
	k := &kernel{name: name, pos: r.addSite(r.Here(), otherSite, 0, 0), fields: make([]field, 0, typicalFields)}
	r.info(name).kernel = k
	r.stated.kernels++
	return k
}

func (r *reader) readField(k *kernel, name string) {
	start := r.At
	f := field{name: name, place: r.Here(), now: r.Expression()}
	f.pos = r.addSite(f.place, otherSite, 0, 0)
	if r.End(); !f.now.IsConstant() {
		f.later = r.Capture(r.Text[start:])
	}
	k.fields = append(k.fields, f)
	switch name {
	case "wavefront_size32", "enable_wavefront_size32":
		if r.version().Major >= 10 || f.now.N != 0 {
			r.stateWave(k.name, 64>>min(uint64(f.now.N), 1))
		}
	case "wavefront_size":
		r.stateWave(k.name, 1<<min(uint64(f.now.N), 8))
	}
}

// kernelCodeSize is the size of the header that stands before a kernel's code in code object version 2.
const kernelCodeSize = 256

func (r *reader) readKernelCode() {
	s, name := r.current, ""
	if len(s.labels) > 0 {
		name = s.labels[len(s.labels)-1].name
	}
	// Labels that are local to the file may follow the kernel's own.
	for i := len(s.labels) - 1; i >= 0 && s.labels[i].index == len(s.insts) && isLocal(name); i-- {
		name = s.labels[i].name
	}
	k := r.openKernel(name)
	k.hasHeader = true
	r.Block(".end_amd_kernel_code_t", func() {
		if !r.Done() {
			field := r.Name()
			r.Expect('=')
			r.readField(k, field)
		}
	})
	r.skip(kernelCodeSize)
}

// declare gives a function what the source says of it as an entry point.
func (r *reader) declare(f *amdgpu.Function, k *kernel, entry diag.Pos) {
	if k.shader != nil {
		f.Kind, f.Descriptor = amdgpu.Shader, k.shader.Descriptor(f.Target)
	} else if f.Kind, f.Descriptor = amdgpu.Kernel, k.descriptor(f.Target); f.Descriptor != nil {
		f.Descriptor.Launch.SetMetadata(metadata.Lookup(r.stated.metadata.document(), k.name))
	}
	if f.Descriptor == nil {
		return
	}
	at, d := r.file.sites[entry], f.Descriptor
	d.Pos, d.Launch.Entry = k.pos, uint64(at.address)
	if k.hasHeader {
		d.Launch.Entry += kernelCodeSize
	}
	bits := d.Launch.Entry | uint64(r.sectionAlignment(at.section))
	d.Launch.EntryAlignment = int(bits & -bits)
}

// sectionAlignment returns the largest alignment of a label in a section of code.
func (r *reader) sectionAlignment(section int32) int {
	if r.stated.alignments == nil {
		r.stated.alignments = map[int32]int{}
		for pos, alignment := range r.alignments {
			s := r.file.sites[pos].section
			r.stated.alignments[s] = max(r.stated.alignments[s], alignment)
		}
	}
	return max(r.stated.alignments[section], wordSize)
}

// count returns the last value given under a name, if that is a number.
func (k *kernel) count(name string) (n int, isKnown bool) {
	for _, f := range slices.Backward(k.fields) {
		if f.name == name {
			n, isKnown = f.value()
			return min(max(n, 0), math.MaxInt16), isKnown
		}
	}
	return 0, false
}

// descriptor returns nil if the counts are not stated, or depend on code in another file.
func (k *kernel) descriptor(t *amdgpu.Target) *amdgpu.KernelDescriptor {
	fields, _ := k.encode(t)
	if k.hasHeader {
		if !fields.IsKnown(launch.VGPRBlocks) {
			return nil
		}
		return t.KernelDescriptorOf(fields)
	}
	vgprs, hasVGPRs := k.count("next_free_vgpr")
	sgprs, hasSGPRs := k.count("next_free_sgpr")
	accumOffset, hasOffset := k.count("accum_offset")
	if !hasVGPRs || !hasSGPRs || !hasOffset && t.Has(feature.GFX90AInsts) {
		return nil
	}
	if shared := fields.SharedVGPRs(); shared > 0 {
		vgprs, _ = fields.Registers()
		vgprs += shared
	}
	d := t.NewKernelDescriptor(vgprs, sgprs, accumOffset)
	d.ReservedSGPRs, d.Launch = k.reservedSGPRs(t), fields
	return d
}

// A fieldError is why an assembler refuses a kernel's descriptor.
type fieldError struct {
	field *field // nil where one is missing
	cause error
}

// encode returns the descriptor's fields, and the first fault in them. A field with a fault is not known.
func (k *kernel) encode(t *amdgpu.Target) (d *launch.Descriptor, first *fieldError) {
	if d = launch.New(t); k.hasHeader {
		d = launch.Decode(t, [launch.DescriptorSize]byte{})
		d.Forget(launch.VGPRBlocks)
		d.Forget(launch.SGPRBlocks)
	}
	for i := range k.fields {
		if err := k.fields[i].set(d, t); err != nil && first == nil && !k.hasHeader {
			first = &fieldError{&k.fields[i], err}
		}
	}
	if !k.hasHeader {
		if err := k.setRegisters(d, t); err != nil {
			d.Forget(launch.VGPRBlocks)
			d.Forget(launch.SGPRBlocks)
			first = cmp.Or(first, &fieldError{nil, err})
		} else if err := k.crossCheck(d, t); err != nil {
			first = cmp.Or(first, &fieldError{nil, err})
		}
	}
	return d, first
}

func (f *field) set(d *launch.Descriptor, t *amdgpu.Target) error {
	n, isKnown := f.value()
	named, exists := launch.FieldNamed(t, f.name)
	switch {
	case exists:
		d.SetPos(named, f.pos)
	case f.name == "next_free_vgpr":
		d.SetPos(launch.VGPRBlocks, f.pos)
	case f.name == "next_free_sgpr":
		d.SetPos(launch.SGPRBlocks, f.pos)
	}
	var err error
	switch {
	case !isKnown:
		err = fmt.Errorf("the value of .amdhsa_%.64s is not a number that this source defines", f.name)
	case exists:
		err = d.Set(named, n)
	case !slices.Contains(countFields[:], f.name):
		err = fmt.Errorf("a descriptor for %s has no .amdhsa_%.64s", t.Processor(), f.name)
	}
	if err != nil && exists {
		d.Forget(named)
	}
	return err
}

// countFields are the directives that a descriptor holds only as sums, in whole blocks.
var countFields = [...]string{"next_free_vgpr", "next_free_sgpr", "reserve_vcc", "reserve_xnack_mask", "reserve_flat_scratch"}

func (k *kernel) setRegisters(d *launch.Descriptor, t *amdgpu.Target) error {
	required := []string{"next_free_vgpr", "next_free_sgpr"}
	if t.Has(feature.GFX90AInsts) {
		required = append(required, "accum_offset")
	}
	counts := make([]int, len(required))
	for i, name := range required {
		var isKnown bool
		if counts[i], isKnown = k.count(name); !isKnown {
			return fmt.Errorf("the descriptor of %s needs .amdhsa_%s", k.name, name)
		}
	}
	if d.Has(launch.PreloadLength) { // the hardware fills them, whether or not the code names them
		counts[1] = max(counts[1], d.Get(launch.UserSGPRs))
	}
	return d.SetRegisters(counts[0], counts[1]+k.reservedSGPRs(t))
}

// crossCheck refuses fields that contradict each other or the processor.
func (k *kernel) crossCheck(d *launch.Descriptor, t *amdgpu.Target) error {
	const accumGranule = 4
	vgprs, _ := k.count("next_free_vgpr")
	sgprs, _ := k.count("next_free_sgpr")
	preloaded, size := 4*(d.Get(launch.PreloadOffset)+d.Get(launch.PreloadLength)), d.Get(launch.KernargSize)
	var cause string
	switch {
	case t.Generation() < 10 && sgprs > t.NumSGPRs():
		cause = fmt.Sprintf("has %d SGPRs, but %s has %d", sgprs, t.Processor(), t.NumSGPRs())
	case d.Get(launch.UserSGPRs) < d.EnabledUserSGPRs():
		cause = fmt.Sprintf("enables %d user SGPRs, but counts %d", d.EnabledUserSGPRs(), d.Get(launch.UserSGPRs))
	case d.Has(launch.PreloadLength) && size > 0 && preloaded > size:
		cause = fmt.Sprintf("preloads arguments up to byte %d, but they have %d", preloaded, size)
	case d.Get(launch.AccumOffset) > align.Up(max(vgprs, 1), accumGranule):
		cause = fmt.Sprintf("starts its AGPRs at %d, past its %d VGPRs", d.Get(launch.AccumOffset), vgprs)
	case d.Has(launch.SharedVGPRBlocks) && d.Has(launch.Wave32):
		cause = "has shared VGPRs, which need waves of 64"
	default:
		return nil
	}
	return fmt.Errorf("the descriptor of %s %s", k.name, cause)
}

// reservedSGPRs takes a special register to be reserved unless the source is known to decline it.
func (k *kernel) reservedSGPRs(t *amdgpu.Target) int {
	reserves := func(name string) bool {
		n, isKnown := k.count(name)
		return !isKnown || n != 0
	}
	switch {
	case t.Has(feature.ArchitectedFlatScratch), reserves("reserve_flat_scratch"): // also on GFX6, which has none
		return t.ReservedSGPRs(amdgpu.FlatScratch)
	case t.HasReg(amdgpu.XNACKMask) && t.XNACK() != amdgpu.Off && reserves("reserve_xnack_mask"):
		return t.ReservedSGPRs(amdgpu.XNACKMask)
	case reserves("reserve_vcc"):
		return t.ReservedSGPRs(amdgpu.VCC)
	}
	return 0
}
