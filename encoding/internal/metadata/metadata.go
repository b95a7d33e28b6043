// Package metadata reads and writes the metadata of HSA and PAL. A code object holds it as MessagePack, and a source as YAML.
// The keys are those of LLVM's AMDGPUUsage.
package metadata

import (
	"cmp"
	"fmt"
	"strings"
	"unsafe"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/launch"
)

// A Document is what a source or a code object says of its entry points.
type Document struct {
	Kernels map[string]*launch.Metadata // by the symbol of their code
	Shaders []Shader
}

// maxSize bounds one block or note, whose tree takes many times its size. A kernel needs a few KiB.
const maxSize = 64 << 20

func checkSize(size int) error {
	if size > maxSize {
		return fmt.Errorf("the metadata is larger than the limit of %d MiB", maxSize>>20)
	}
	return nil
}

// Decode reads MessagePack. It knows the keys of PAL, and of HSA from code object version 2 on.
// The document's strings share the bytes, which must not change afterwards.
func Decode(packed []byte) (*Document, error) {
	if err := checkSize(len(packed)); err != nil {
		return nil, err
	}
	r := &reader{rest: packed, text: unsafe.String(unsafe.SliceData(packed), len(packed))}
	d := &Document{Kernels: map[string]*launch.Metadata{}}
	for key := range r.keys() {
		switch key {
		case "amdhsa.kernels", "Kernels":
			for range r.elements() {
				k := kernel{Metadata: launch.NewMetadata()}
				k.read(r)
				d.Kernels[cmp.Or(k.symbol, k.name)] = k.Metadata
			}
		case "amdpal.pipelines":
			for range r.elements() {
				d.Shaders = append(d.Shaders, readPipeline(r)...)
			}
		}
	}
	if r.err != nil {
		return nil, fmt.Errorf("the metadata is damaged: %w", r.err)
	}
	return d, nil
}

// Parse reads YAML.
func Parse(text string) (*Document, error) {
	packed, err := FromYAML(text)
	if err != nil {
		return nil, err
	}
	return Decode(packed)
}

// Lookup returns what [launch.Descriptor.SetMetadata] needs, for a kernel of a document that may not be read yet.
func Lookup(document func() (*Document, error), symbol string) func() (*launch.Metadata, error) {
	return func() (*launch.Metadata, error) {
		d, err := document()
		if err != nil {
			return nil, err
		}
		return d.Kernels[symbol], nil
	}
}

type kernel struct {
	*launch.Metadata
	name, symbol string
}

// read takes each key in the spelling of version 3 and later, and in that of version 2.
func (k *kernel) read(r *reader) {
	for key := range r.keys() {
		switch key {
		case ".name", "Name":
			k.name = r.string()
		case ".symbol":
			k.symbol = strings.TrimSuffix(r.string(), ".kd")
		case "Attrs", "CodeProps":
			for key := range r.keys() {
				readProperty(r, key, k.Metadata)
			}
		case ".args", "Args":
			k.Arguments = readArguments(r)
		default:
			readProperty(r, key, k.Metadata)
		}
	}
}

// readProperty also serves for PAL's hardware stages.
func readProperty(r *reader, key string, m *launch.Metadata) {
	switch key {
	case ".kernarg_segment_size", "KernargSegmentSize":
		m.KernargSize = r.count()
	case ".kernarg_segment_align", "KernargSegmentAlign":
		m.KernargAlignment = r.count()
	case ".group_segment_fixed_size", "GroupSegmentFixedSize", ".lds_size":
		m.GroupSegmentSize = r.count()
	case ".private_segment_fixed_size", "PrivateSegmentFixedSize", ".scratch_memory_size":
		m.PrivateSegmentSize = r.count()
	case ".uses_dynamic_stack", "IsDynamicCallStack":
		m.UsesDynamicStack = r.flag()
	case ".wavefront_size", "WavefrontSize":
		m.WaveSize = r.count()
	case ".vgpr_count", "NumVGPRs":
		m.VGPRs = r.count()
	case ".agpr_count":
		m.AGPRs = r.count()
	case ".sgpr_count", "NumSGPRs":
		m.SGPRs = r.count()
	case ".max_flat_workgroup_size", "MaxFlatWorkGroupSize":
		m.MaxWorkgroupSize = r.count()
	case ".reqd_workgroup_size", "ReqdWorkGroupSize", ".threadgroup_dimensions":
		m.RequiredWorkgroupSize = r.dimensions()
	case ".cluster_dims":
		m.ClusterSize = r.dimensions()
	}
}

func readArguments(r *reader) []launch.Argument {
	var room [64]launch.Argument
	arguments, end := room[:0], 0
	for range r.elements() {
		a, alignment := launch.Argument{Offset: launch.Unstated}, 1
		for key := range r.keys() {
			switch key {
			case ".name", "Name":
				a.Name = r.string()
			case ".offset", "Offset":
				a.Offset = r.count()
			case ".size", "Size":
				a.Size = max(r.count(), 0)
			case "Align":
				alignment = max(r.count(), 1)
			case ".pointee_align", "PointeeAlign":
				a.PointeeAlignment = max(r.count(), 0)
			case ".value_kind":
				a.Kind = r.string()
			case "ValueKind":
				a.Kind = lo.SnakeCase(r.string())
			case ".address_space", "AddrSpaceQual":
				a.AddressSpace = strings.ToLower(r.string())
			}
		}
		if a.Offset == launch.Unstated {
			a.Offset = (end + alignment - 1) / alignment * alignment
		}
		arguments, end = append(arguments, a), a.Offset+a.Size
	}
	return append([]launch.Argument{}, arguments...)
}
