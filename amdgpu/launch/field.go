package launch

import (
	"iter"
	"slices"

	"github.com/siren/siren/amdgpu/feature"
)

// A Field is one part of a kernel descriptor. Most are flags. Fields may be added, but keep their numbers.
type Field uint8

// The fields. Those that enable SGPRs stand in the order of these registers.
const (
	GroupSegmentSize   Field = iota // bytes of LDS, to which a launch may add
	PrivateSegmentSize              // bytes of scratch memory for each work-item
	KernargSize                     // bytes of arguments; 0 leaves that to the metadata
	UserSGPRs                       // how many SGPRs lie below the system SGPRs

	PrivateSegmentBuffer
	DispatchPointer
	QueuePointer
	KernargPointer
	DispatchID
	FlatScratchInit
	PrivateSegmentSizeSGPR
	WorkgroupCountX // only in code object version 2, as are the next two
	WorkgroupCountY
	WorkgroupCountZ
	PreloadLength // dwords of arguments that are put in SGPRs
	PreloadOffset // the first of those dwords

	WorkgroupIDX
	WorkgroupIDY
	WorkgroupIDZ
	WorkgroupInfo
	PrivateSegment // enables scratch memory, and on older processors an SGPR with the wave's offset in it
	WorkItemIDs    // the last dimension that has an ID: 0 for X, 1 for Y, 2 for Z

	Wave32
	DynamicStack
	VGPRBlocks // see [Descriptor.Registers], for this and the next
	SGPRBlocks
	AccumOffset      // the VGPR at which the AGPRs start
	SharedVGPRBlocks // of 8 VGPRs, after the private ones
	NamedBarriers    // in blocks of 4

	RoundMode32
	RoundMode16And64
	DenormMode32
	DenormMode16And64
	DX10Clamp
	IEEEMode
	FP16Overflow
	SplitWorkgroups
	WorkgroupProcessorMode
	MemoryOrdered
	ForwardProgress
	PrefetchSize
	RoundRobin

	TrapInvalidOperation
	TrapDenormalSource
	TrapDivisionByZero
	TrapOverflow
	TrapUnderflow
	TrapInexact
	TrapIntegerDivisionByZero

	numFields
)

// The words of a descriptor, by their first bit.
const (
	resources3 = 44 * 8
	resources1 = 48 * 8
	resources2 = 52 * 8
	properties = 56 * 8
)

// A layout says where a field lies and what it is called.
type layout struct {
	field       Field
	directive   string // after ".amdhsa_"
	first, bits int
	on          func(Target) bool // nil for all targets
	preset      int
	unit        int      // if not 0, the bits hold one less than the number of such units
	inHeader    []string // the names in .amd_kernel_code_t
}

func from(generation int) func(Target) bool {
	return func(t Target) bool { return t.Generation() >= generation }
}

func within(first, last int) func(Target) bool {
	return func(t Target) bool { return t.Generation() >= first && t.Generation() <= last }
}

func with(f feature.Feature) func(Target) bool { return func(t Target) bool { return t.Has(f) } }

func without(f feature.Feature) func(Target) bool { return func(t Target) bool { return !t.Has(f) } }

func withExtra(e feature.Extra) func(Target) bool {
	return func(t Target) bool { return t.HasExtra(e) }
}

func names(all ...string) []string { return all }

// layouts follows "Kernel Descriptor" in LLVM's AMDGPUUsage. A field that moved or was renamed has a row for each form.
var layouts = [...]layout{
	{GroupSegmentSize, "group_segment_fixed_size", 0, 32, nil, 0, 0, names("workgroup_group_segment_byte_size")},
	{PrivateSegmentSize, "private_segment_fixed_size", 32, 32, nil, 0, 0, names("workitem_private_segment_byte_size")},
	{KernargSize, "kernarg_size", 64, 32, nil, 0, 0, names("kernarg_segment_byte_size")},
	{UserSGPRs, "user_sgpr_count", resources2 + 1, 5, without(feature.GFX1250Insts), 0, 0, names("user_sgpr_count", "compute_pgm_rsrc2_user_sgpr")},
	{UserSGPRs, "user_sgpr_count", resources2 + 1, 6, with(feature.GFX1250Insts), 0, 0, nil},

	{PrivateSegmentBuffer, "user_sgpr_private_segment_buffer", properties, 1, without(feature.ArchitectedFlatScratch), 0, 0, names("enable_sgpr_private_segment_buffer")},
	{DispatchPointer, "user_sgpr_dispatch_ptr", properties + 1, 1, nil, 0, 0, names("enable_sgpr_dispatch_ptr")},
	{QueuePointer, "user_sgpr_queue_ptr", properties + 2, 1, nil, 0, 0, names("enable_sgpr_queue_ptr")},
	{KernargPointer, "user_sgpr_kernarg_segment_ptr", properties + 3, 1, nil, 0, 0, names("enable_sgpr_kernarg_segment_ptr")},
	{DispatchID, "user_sgpr_dispatch_id", properties + 4, 1, nil, 0, 0, names("enable_sgpr_dispatch_id")},
	{FlatScratchInit, "user_sgpr_flat_scratch_init", properties + 5, 1, without(feature.ArchitectedFlatScratch), 0, 0, names("enable_sgpr_flat_scratch_init")},
	{PrivateSegmentSizeSGPR, "user_sgpr_private_segment_size", properties + 6, 1, nil, 0, 0, names("enable_sgpr_private_segment_size")},
	{WorkgroupCountX, "", properties + 7, 1, nil, 0, 0, names("enable_sgpr_grid_workgroup_count_x")},
	{WorkgroupCountY, "", properties + 8, 1, nil, 0, 0, names("enable_sgpr_grid_workgroup_count_y")},
	{WorkgroupCountZ, "", properties + 9, 1, nil, 0, 0, names("enable_sgpr_grid_workgroup_count_z")},
	{PreloadLength, "user_sgpr_kernarg_preload_length", properties + 16, 7, with(feature.KernargPreload), 0, 0, nil},
	{PreloadOffset, "user_sgpr_kernarg_preload_offset", properties + 23, 9, with(feature.KernargPreload), 0, 0, nil},

	{WorkgroupIDX, "system_sgpr_workgroup_id_x", resources2 + 7, 1, nil, 1, 0, names("enable_sgpr_workgroup_id_x", "compute_pgm_rsrc2_tgid_x_en")},
	{WorkgroupIDY, "system_sgpr_workgroup_id_y", resources2 + 8, 1, nil, 0, 0, names("enable_sgpr_workgroup_id_y", "compute_pgm_rsrc2_tgid_y_en")},
	{WorkgroupIDZ, "system_sgpr_workgroup_id_z", resources2 + 9, 1, nil, 0, 0, names("enable_sgpr_workgroup_id_z", "compute_pgm_rsrc2_tgid_z_en")},
	{WorkgroupInfo, "system_sgpr_workgroup_info", resources2 + 10, 1, nil, 0, 0, names("enable_sgpr_workgroup_info", "compute_pgm_rsrc2_tg_size_en")},
	{PrivateSegment, "system_sgpr_private_segment_wavefront_offset", resources2, 1, without(feature.ArchitectedFlatScratch), 0, 0, names("enable_sgpr_private_segment_wave_byte_offset", "compute_pgm_rsrc2_scratch_en")},
	{PrivateSegment, "enable_private_segment", resources2, 1, with(feature.ArchitectedFlatScratch), 0, 0, nil},
	{WorkItemIDs, "system_vgpr_workitem_id", resources2 + 11, 2, nil, 0, 0, names("enable_vgpr_workitem_id", "compute_pgm_rsrc2_tidig_comp_cnt")},

	{Wave32, "wavefront_size32", properties + 10, 1, from(10), 0, 0, names("enable_wavefront_size32")},
	{DynamicStack, "uses_dynamic_stack", properties + 11, 1, nil, 0, 0, names("is_dynamic_callstack")},
	{VGPRBlocks, "", resources1, 6, nil, 0, 0, names("granulated_workitem_vgpr_count", "compute_pgm_rsrc1_vgprs")},
	{SGPRBlocks, "", resources1 + 6, 4, nil, 0, 0, names("granulated_wavefront_sgpr_count", "compute_pgm_rsrc1_sgprs")},
	{AccumOffset, "accum_offset", resources3, 6, with(feature.GFX90AInsts), 4, 4, nil},
	{SharedVGPRBlocks, "shared_vgpr_count", resources3, 4, within(10, 11), 0, 0, nil},
	{NamedBarriers, "named_barrier_count", resources3 + 14, 3, with(feature.GFX1250Insts), 0, 0, nil},

	{RoundMode32, "float_round_mode_32", resources1 + 12, 2, nil, 0, 0, nil},
	{RoundMode16And64, "float_round_mode_16_64", resources1 + 14, 2, nil, 0, 0, nil},
	{DenormMode32, "float_denorm_mode_32", resources1 + 16, 2, nil, 0, 0, nil},
	{DenormMode16And64, "float_denorm_mode_16_64", resources1 + 18, 2, nil, 3, 0, nil},
	{DX10Clamp, "dx10_clamp", resources1 + 21, 1, withExtra(feature.IEEEMode), 1, 0, names("enable_dx10_clamp", "compute_pgm_rsrc1_dx10_clamp")},
	{IEEEMode, "ieee_mode", resources1 + 23, 1, withExtra(feature.IEEEMode), 1, 0, names("enable_ieee_mode", "compute_pgm_rsrc1_ieee_mode")},
	{FP16Overflow, "fp16_overflow", resources1 + 26, 1, from(9), 0, 0, nil},
	{SplitWorkgroups, "tg_split", resources3 + 16, 1, with(feature.GFX90AInsts), 0, 0, nil},
	{WorkgroupProcessorMode, "workgroup_processor_mode", resources1 + 29, 1, withExtra(feature.WGPMode), 1, 0, names("enable_wgp_mode", "compute_pgm_rsrc1_wgp_mode")},
	{MemoryOrdered, "memory_ordered", resources1 + 30, 1, from(10), 1, 0, names("enable_mem_ordered", "compute_pgm_rsrc1_mem_ordered")},
	{ForwardProgress, "forward_progress", resources1 + 31, 1, from(10), 1, 0, names("enable_fwd_progress", "compute_pgm_rsrc1_fwd_progress")},
	{PrefetchSize, "inst_pref_size", resources3 + 4, 6, within(11, 11), 0, 0, nil},
	{PrefetchSize, "inst_pref_size", resources3 + 4, 8, from(12), 0, 0, nil},
	{RoundRobin, "round_robin_scheduling", resources1 + 21, 1, from(12), 0, 0, nil},

	{TrapInvalidOperation, "exception_fp_ieee_invalid_op", resources2 + 24, 1, nil, 0, 0, nil},
	{TrapDenormalSource, "exception_fp_denorm_src", resources2 + 25, 1, nil, 0, 0, nil},
	{TrapDivisionByZero, "exception_fp_ieee_div_zero", resources2 + 26, 1, nil, 0, 0, nil},
	{TrapOverflow, "exception_fp_ieee_overflow", resources2 + 27, 1, nil, 0, 0, nil},
	{TrapUnderflow, "exception_fp_ieee_underflow", resources2 + 28, 1, nil, 0, 0, nil},
	{TrapInexact, "exception_fp_ieee_inexact", resources2 + 29, 1, nil, 0, 0, nil},
	{TrapIntegerDivisionByZero, "exception_int_div_zero", resources2 + 30, 1, nil, 0, 0, nil},
}

func (l *layout) isOn(t Target) bool { return l.on == nil || l.on(t) }

// layout returns nil where the target lacks the field.
func (f Field) layout(t Target) *layout {
	// The rows are in the order of their fields, so none stands before its field's number.
	for i := int(f); i < len(layouts) && layouts[i].field <= f; i++ {
		if l := &layouts[i]; l.field == f && l.isOn(t) {
			return l
		}
	}
	return nil
}

// Fields yields the fields that a target's descriptors have.
func Fields(t Target) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for i := range layouts {
			if layouts[i].isOn(t) && !yield(layouts[i].field) {
				return
			}
		}
	}
}

const directivePrefix = ".amdhsa_"

// Directive returns the directive that sets the field on a target, such as ".amdhsa_kernarg_size", or "" if none does.
func (f Field) Directive(t Target) string {
	if l := f.layout(t); l != nil && l.directive != "" {
		return directivePrefix + l.directive
	}
	return ""
}

// FieldNamed returns the field that a directive sets on a target, given the part after ".amdhsa_", or else a key of
// .amd_kernel_code_t.
func FieldNamed(t Target, name string) (Field, bool) {
	for i := range layouts {
		if l := &layouts[i]; name != "" && (l.directive == name || slices.Contains(l.inHeader, name)) && l.isOn(t) {
			return l.field, true
		}
	}
	return 0, false
}
