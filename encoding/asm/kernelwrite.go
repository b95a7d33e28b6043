package asm

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/align"
	"github.com/siren/siren/encoding/internal/metadata"
)

func (k *kernel) add(name string, value int) {
	k.fields = append(k.fields, field{name: name, now: expr.Value{N: int64(value)}})
}

// addFields adds the fields that have a directive of their own and a known value.
func (k *kernel) addFields(t *amdgpu.Target, d *launch.Descriptor) {
	for f := range launch.Fields(t) {
		if directive := f.Directive(t); directive != "" && d.IsKnown(f) && f != launch.AccumOffset {
			k.add(directive[len(".amdhsa_"):], d.Get(f))
		}
	}
}

// reserve declines the special registers that need more than a number of SGPRs, as far as a source can.
func (k *kernel) reserve(t *amdgpu.Target, sgprs int) {
	if t.Generation() >= 10 || t.Has(feature.ArchitectedFlatScratch) {
		return
	}
	if t.HasReg(amdgpu.FlatScratch) && sgprs < t.ReservedSGPRs(amdgpu.FlatScratch) {
		k.add("reserve_flat_scratch", 0)
	}
	if sgprs < t.ReservedSGPRs(amdgpu.VCC) {
		k.add("reserve_vcc", 0)
	}
}

func (k *kernel) write(text *bytes.Buffer) {
	fmt.Fprintf(text, "\t.amdhsa_kernel %s\n", k.name)
	for _, f := range k.fields {
		fmt.Fprintf(text, "\t\t.amdhsa_%s %d\n", f.name, f.now.N)
	}
	text.WriteString("\t.end_amdhsa_kernel\n")
}

// kernelOf returns the directives that come closest to a descriptor's bytes. They allow the code all that it is allocated.
func kernelOf(name string, t *amdgpu.Target, d *launch.Descriptor) *kernel {
	k := &kernel{name: name}
	vgprs, sgprs := d.Registers()
	if k.addFields(t, d); t.Has(feature.GFX90AInsts) {
		k.add("accum_offset", d.Get(launch.AccumOffset))
	}
	k.add("next_free_vgpr", vgprs)
	if t.Generation() >= 10 {
		k.add("next_free_sgpr", t.NumSGPRs())
		return k
	}
	const sgprBlock = 8
	if sgprs-sgprBlock < t.NumSGPRs() { // else only the special registers reach the last block
		k.reserve(t, 0)
	}
	k.add("next_free_sgpr", min(sgprs-k.reservedSGPRs(t), t.NumSGPRs()))
	return k
}

// writeFields writes the .amdhsa_kernel block for a descriptor, given its kernel's name as the source spells it.
// The error names the bits that an assembler will not set alike from that block.
func writeFields(text *bytes.Buffer, name string, t *amdgpu.Target, d *launch.Descriptor) error {
	k := kernelOf(name, t, d)
	k.write(text)
	again, fault := k.encode(t)
	if fault != nil {
		return fault.cause
	}
	want, got := d.Bytes(), again.Bytes()
	for i := range want {
		if isEntry := i/8 == objfile.EntryOffset/8; want[i] != got[i] && !isEntry {
			return fmt.Errorf("no directive sets the bits %#02x in byte %d of the descriptor of %s", want[i]^got[i], i, name)
		}
	}
	return nil
}

func writeDescriptor(text *bytes.Buffer, name string, t *amdgpu.Target, d *amdgpu.KernelDescriptor) {
	text.WriteString("\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n")
	if hasCountsOfItsFields(t, *d) {
		kernelOf(name, t, d.Launch).write(text)
		return
	}
	k, vgprs := &kernel{name: name}, max(d.VGPRs, d.AGPRs)
	if t.Has(feature.GFX90AInsts) {
		const granule = 4
		offset := align.Up(max(d.AccumOffset, d.VGPRs, 1), granule)
		if k.add("accum_offset", offset); d.AGPRs > 0 || d.AccumOffset > vgprs {
			vgprs = offset + d.AGPRs
		}
	}
	if d.Launch != nil {
		k.addFields(t, d.Launch)
		k.reserve(t, d.ReservedSGPRs)
		vgprs -= d.Launch.SharedVGPRs()
	}
	k.add("next_free_vgpr", vgprs)
	k.add("next_free_sgpr", min(d.SGPRs, t.NumSGPRs()))
	if d.Launch == nil && t.Generation() >= 10 && !t.Has(feature.GFX1250Insts) {
		k.add("wavefront_size32", 2-t.WaveSize()/32)
	}
	k.write(text)
}

// hasCountsOfItsFields is false for exact counts, and for those that were changed since they were read.
func hasCountsOfItsFields(t *amdgpu.Target, d amdgpu.KernelDescriptor) bool {
	d.Pos = 0
	return d.Launch != nil && d == *t.KernelDescriptorOf(d.Launch)
}

// writeMetadata describes the kernels that have metadata. What the runtime needs and that leaves out comes from the descriptor.
func writeMetadata(text *bytes.Buffer, functions []*amdgpu.Function) error {
	var kernels []metadata.Kernel
	for i, f := range functions {
		if f.Kind == amdgpu.Shader || f.Descriptor == nil || f.Descriptor.Launch == nil {
			continue
		}
		stated, err := f.Descriptor.Launch.Metadata()
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		if stated != nil {
			kernels = append(kernels, metadata.Kernel{Symbol: cmp.Or(f.Name, fmt.Sprint("function", i)), Metadata: completed(*stated, f)})
		}
	}
	if kernels == nil {
		return nil
	}
	writeCodeEnd(text, functions[0].Target)
	yaml, err := metadata.Format("amdgcn-amd-amdhsa--"+functions[0].Target.String(), kernels)
	fmt.Fprintf(text, "\t.amdgpu_metadata\n%s\t.end_amdgpu_metadata\n", yaml)
	return err
}

// writeCodeEnd pads code that is meant to be loaded, since the instruction cache reads ahead of the last wave.
func writeCodeEnd(text *bytes.Buffer, t *amdgpu.Target) {
	const nop, codeEnd = 0xbf800000, 0xbf9f0000
	var word, lines uint32
	switch {
	case t.Has(feature.GFX90AInsts):
		word, lines = nop, 16
	case t.Generation() >= 10:
		word, lines = codeEnd, 3
	default:
		return
	}
	lineBits := lo.Ternary(t.Generation() >= 11, 7, 6)
	fmt.Fprintf(text, "\t.text\n\t.p2alignl %d, %#x\n\t.fill %d, 4, %#[2]x\n", lineBits, word, lines<<lineBits/wordSize)
}

func completed(m launch.Metadata, f *amdgpu.Function) *launch.Metadata {
	const kernargAlignment, largestWorkgroup = 16, 1024
	d, last := f.Descriptor, lo.LastOrEmpty(m.Arguments)
	required := m.RequiredWorkgroupSize[0] * m.RequiredWorkgroupSize[1] * m.RequiredWorkgroupSize[2]
	for field, value := range map[*int]int{
		&m.KernargSize:        max(d.Launch.Get(launch.KernargSize), last.Offset+last.Size),
		&m.KernargAlignment:   kernargAlignment,
		&m.GroupSegmentSize:   d.Launch.Get(launch.GroupSegmentSize),
		&m.PrivateSegmentSize: d.Launch.Get(launch.PrivateSegmentSize),
		&m.WaveSize:           f.Target.WaveSize(),
		&m.SGPRs:              d.SGPRs + d.ReservedSGPRs,
		&m.VGPRs:              max(d.VGPRs, lo.Ternary(d.AGPRs > 0, d.AccumOffset+d.AGPRs, 0)),
		&m.MaxWorkgroupSize:   cmp.Or(required, largestWorkgroup),
	} {
		if *field == launch.Unstated {
			*field = value
		}
	}
	return &m
}
