package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/metadata"
)

// headerSize is that of the header that stands before a kernel's code in version 2.
const headerSize = 256

// entryOffset is where a header holds the distance to the code.
const entryOffset = objfile.EntryOffset

// descriptorSuffix makes the symbol of a kernel's descriptor from that of its code.
const descriptorSuffix = ".kd"

// resources are what an object says of an entry point: a kernel's descriptor, or PAL's metadata.
type resources struct {
	descriptor [launch.DescriptorSize]byte
	shader     *metadata.Shader
}

// findEntryPoints returns them by the symbols of their code.
func (o *Object) findEntryPoints() (map[string]*resources, error) {
	found := map[string]*resources{}
	for i := range o.symbols {
		if kernel, ok := strings.CutSuffix(o.symbols[i].Name, descriptorSuffix); ok && o.sectionOf(&o.symbols[i]) != nil {
			descriptor, err := o.contentOf(&o.symbols[i], launch.DescriptorSize)
			if err != nil {
				return nil, err
			}
			found[kernel] = &resources{descriptor: [launch.DescriptorSize]byte(descriptor)}
		}
	}
	if o.file.OSABI == objfile.HSA {
		return found, nil
	}
	d, err := o.metadata()
	if err != nil {
		return nil, err
	}
	for _, s := range d.Shaders {
		found[s.Symbol] = &resources{shader: &s}
	}
	return found, nil
}

// Offsets in a descriptor. A header has the words from resourcesOffset to propertiesOffset in the same place.
const (
	resourcesOffset  = 48
	propertiesOffset = 56

	wave32Bit, dynamicStackBit = 1 << 10, 1 << 11
)

// headerResources rearranges a header as a descriptor.
func headerResources(header []byte) *resources {
	const privateSize, groupSize, kernargSize, waveSize, dynamicCallStackBit = 60, 64, 72, 103, 1 << 20
	r := &resources{}
	for i, offset := range []int{groupSize, privateSize, kernargSize} {
		copy(r.descriptor[4*i:], header[offset:offset+4])
	}
	copy(r.descriptor[resourcesOffset:], header[resourcesOffset:propertiesOffset])
	stated := binary.LittleEndian.Uint32(header[propertiesOffset:])
	properties := uint16(stated) % wave32Bit
	if 1<<header[waveSize] == 32 {
		properties |= wave32Bit
	}
	if stated&dynamicCallStackBit != 0 {
		properties |= dynamicStackBit
	}
	binary.LittleEndian.PutUint16(r.descriptor[propertiesOffset:], properties)
	return r
}

// waveSize returns 0 where none is stated, and for a target that has only one, since descriptors for those need not state it.
func (r *resources) waveSize(t *amdgpu.Target) int {
	switch {
	case r.shader != nil:
		return metadata.WaveChoice(t, r.shader.WaveSize)
	case launch.Decode(t, r.descriptor).Has(launch.Wave32):
		return metadata.WaveChoice(t, 32)
	}
	return metadata.WaveChoice(t, 64)
}

// descriptorOf returns nil for a shader whose registers are not counted.
func (o *Object) descriptorOf(e *extent, t *amdgpu.Target) *amdgpu.KernelDescriptor {
	var d *amdgpu.KernelDescriptor
	if shader := e.resources.shader; shader == nil {
		d = t.KernelDescriptorOf(launch.Decode(t, e.resources.descriptor))
		d.Launch.SetMetadata(metadata.Lookup(o.metadata, e.name))
	} else if d = shader.Descriptor(t); d == nil {
		return nil
	}
	const page = 1 << 12
	d.Launch.Entry = e.address(e.start)
	bits := d.Launch.Entry | page
	if o.file.Type == elf.ET_REL {
		bits |= max(e.section.Addralign, 1)
	}
	d.Launch.EntryAlignment = int(bits & -bits)
	return d
}
