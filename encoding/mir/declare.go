package mir

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/align"
)

// Declare adds to one of the file's functions what compiling it needs from around its body. A kernel gets a descriptor
// and metadata, from its machineFunctionInfo and the embedded IR. Each fence gets the widest scope of the IR's fences,
// since its own is a number that only the compiler that wrote it could read. The error is a [*diag.Error].
func (f *File) Declare(function *amdgpu.Function) error {
	i, _ := slices.BinarySearchFunc(f.originals, function.Pos, func(o *original, pos diag.Pos) int { return cmp.Compare(position(o.start), pos) })
	if i == len(f.originals) || i >= len(f.Functions) || f.Functions[i] != function {
		return fmt.Errorf("%s was not read from this file", function.Name)
	}
	ir := f.ir()
	scopeFences(function, ir.functions[function.Name])
	if function.Kind != amdgpu.Kernel {
		return nil
	}
	section, _ := f.originals[i].section("machineFunctionInfo")
	k := kernelInfo{t: function.Target, ir: ir, irFunction: ir.functions[function.Name], values: map[string]string{}, fields: launch.New(function.Target)}
	for field := range f.source.fields(section) {
		k.values[field.key] = field.value
	}
	if function.Provided != nil {
		*k.fields = *function.Provided
	} else if strings.Contains(f.source.slice(section), "argumentInfo:") {
		k.errs = append(k.errs, errors.New("no launch puts the inputs where argumentInfo has them"))
	}
	fields, err := k.descriptor()
	if err != nil {
		return f.source.errorAt(cmp.Or(section.start, f.originals[i].start), "%s: %v", function.Name, err)
	}
	function.Descriptor = k.t.NewKernelDescriptor(0, 0, 0)
	function.Descriptor.Launch = fields
	return nil
}

func scopeFences(f *amdgpu.Function, ir irFunction) {
	narrowestFirst := []string{"singlethread", "wavefront", "workgroup", "cluster", "agent"}
	widest := -1
	for _, fence := range ir.fences {
		rank := slices.IndexFunc(narrowestFirst, func(name string) bool { return strings.Contains(fence, `syncscope("`+name) })
		if widest = max(widest, rank); rank < 0 {
			return
		}
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if in := &b.Insts[i]; in.Op == op.ATOMIC_FENCE && widest >= 0 {
				in.Extra = &amdgpu.Extra{Memory: []amdgpu.MemOperand{{Ordering: `syncscope("` + narrowestFirst[widest] + `")`}}}
			}
		}
	}
}

type kernelInfo struct {
	t  *amdgpu.Target
	ir *irModule
	irFunction
	values map[string]string
	fields *launch.Descriptor
	errs   []error
}

func (k *kernelInfo) number(key string) int {
	value, err := strconv.ParseUint(cmp.Or(k.values[key], "0"), 10, 31)
	if err != nil {
		k.errs = append(k.errs, fmt.Errorf("expected a number for %s, found %.40q", key, k.values[key]))
	}
	return int(value)
}

func (k *kernelInfo) set(field launch.Field, value int) {
	if value != k.fields.Get(field) || !k.fields.IsKnown(field) {
		k.errs = append(k.errs, k.fields.Set(field, value))
	}
}

func (k *kernelInfo) flag(key string) int { return lo.Ternary(k.values[key] != "false", 1, 0) }

func (k *kernelInfo) descriptor() (*launch.Descriptor, error) {
	if k.number("numKernargPreloadSGPRs") > 0 {
		return nil, errors.New("preloaded arguments are not supported")
	}
	m, err := k.metadata()
	if err != nil {
		return nil, err
	}
	k.fields.SetMetadata(func() (*launch.Metadata, error) { return m, nil })
	k.set(launch.GroupSegmentSize, m.GroupSegmentSize)
	k.set(launch.KernargSize, m.KernargSize)
	k.set(launch.PrivateSegment, 0) // until the code turns out to need it
	k.set(launch.PrivateSegmentSize, 0)
	if k.t.Has(feature.ArchitectedSGPRs) { // argumentInfo leaves these out
		k.set(launch.WorkgroupIDY, lo.Ternary(k.lacks("workgroup-id-y"), 0, 1))
		k.set(launch.WorkgroupIDZ, lo.Ternary(k.lacks("workgroup-id-z"), 0, 1))
	}
	k.set(launch.DenormMode32, k.flag("fp32-input-denormals")|k.flag("fp32-output-denormals")<<1)
	k.set(launch.DenormMode16And64, k.flag("fp64-fp16-input-denormals")|k.flag("fp64-fp16-output-denormals")<<1)
	if k.t.Generation() < 12 {
		k.set(launch.IEEEMode, k.flag("ieee"))
		k.set(launch.DX10Clamp, k.flag("dx10-clamp"))
	}
	if strings.Contains(k.attributes, "+cumode") {
		k.set(launch.WorkgroupProcessorMode, 0)
	}
	return k.fields, cmp.Or(k.errs...)
}

func (k *kernelInfo) lacks(input string) bool {
	return strings.Contains(k.attributes, `"amdgpu-no-`+input+`"`)
}

func (k *kernelInfo) metadata() (*launch.Metadata, error) {
	const leastAlignment, largestWorkgroup = 4, 1024
	m := launch.NewMetadata()
	m.GroupSegmentSize, m.WaveSize, m.MaxWorkgroupSize = k.number("ldsSize"), k.t.WaveSize(), largestWorkgroup
	m.KernargSize, m.KernargAlignment = k.number("explicitKernArgSize"), max(k.number("maxKernArgAlign"), leastAlignment)
	if bits.OnesCount(uint(m.KernargAlignment)) != 1 {
		return nil, fmt.Errorf("arguments cannot be aligned to %d bytes", m.KernargAlignment)
	}
	if sizes := numbersAfter(k.attributes, `"amdgpu-flat-work-group-size"="`); len(sizes) == 2 {
		m.MaxWorkgroupSize = sizes[1]
	}
	m.RequiredWorkgroupSize = k.ir.requiredSize(k.irFunction)
	if k.header == "" { // without IR, the arguments are one block of bytes
		m.Arguments = []launch.Argument{{Size: m.KernargSize, Kind: "by_value"}}[:min(m.KernargSize, 1)]
		return m, nil
	}
	var err error
	if m.Arguments, err = k.ir.arguments(k.header); err != nil {
		return nil, err
	}
	last := lo.LastOrEmpty(m.Arguments)
	m.KernargSize = max(m.KernargSize, last.Offset+last.Size)
	if !k.lacks("implicitarg-ptr") && k.fields.Has(launch.KernargPointer) {
		err = k.addHiddenArguments(m)
	}
	m.KernargSize = align.Up(m.KernargSize, leastAlignment)
	return m, err
}

// addHiddenArguments lays out what the runtime passes besides, as "Code Object V5 Metadata" in AMDGPUUsage has it.
func (k *kernelInfo) addHiddenArguments(m *launch.Metadata) error {
	const alignment, size, firstVersion = 8, 256, 500
	if version := k.ir.objectVersion; len(version) > 0 && version[0] < firstVersion {
		return errors.New("hidden arguments are supported from code object version 5 on")
	}
	start := align.Up(m.KernargSize, alignment)
	add := func(isPassed bool, offset, size int, kinds ...string) {
		for i, kind := range kinds[:lo.Ternary(isPassed, len(kinds), 0)] {
			m.Arguments = append(m.Arguments, launch.Argument{Offset: start + offset + i*size, Size: size, Kind: "hidden_" + kind})
		}
	}
	add(true, 0, 4, "block_count_x", "block_count_y", "block_count_z")
	add(true, 12, 2, "group_size_x", "group_size_y", "group_size_z", "remainder_x", "remainder_y", "remainder_z")
	add(true, 40, 8, "global_offset_x", "global_offset_y", "global_offset_z")
	add(true, 64, 2, "grid_dims")
	add(!k.lacks("hostcall-ptr"), 80, 8, "hostcall_buffer")
	add(!k.lacks("multigrid-sync-arg"), 88, 8, "multigrid_sync_arg")
	add(!k.lacks("heap-ptr"), 96, 8, "heap_v1")
	add(!k.lacks("default-queue"), 104, 8, "default_queue")
	add(!k.lacks("completion-action"), 112, 8, "completion_action")
	add(slices.ContainsFunc(m.Arguments, func(a launch.Argument) bool { return a.AddressSpace == "local" }), 120, 4, "dynamic_lds_size")
	add(!k.t.Has(feature.ApertureRegs), 192, 4, "private_base", "shared_base")
	add(k.fields.Has(launch.QueuePointer), 200, 8, "queue_ptr")
	m.KernargSize, m.KernargAlignment = start+size, max(m.KernargAlignment, alignment)
	return nil
}
