package kernel

import (
	"fmt"
	"strings"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/internal/ldssize"
)

func rules() []*diag.Rule {
	return []*diag.Rule{
		&unsetRule, &argumentRangeRule, &astrideRule, &argumentAlignmentRule, &ldssize.Rule, &scratchRule,
		&descriptorRule, &metadataRule, &entryRule, &endRule,
		&unreadCompareRule, &wrongCarryRule, &idleStoreRule, &overwrittenInputRule,
	}
}

const usage = "LLVM's AMDGPUUsage, on the kernel descriptor and the initial state of a wave"

// A sample is the smallest whole kernel around some code, with a %s in one of its parts.
type sample struct{ alignment, code, fields, metadata string }

func (s sample) example(bad, good string) diag.Example {
	if s.alignment == "" {
		s.alignment = "8"
	}
	lines := []string{
		".p2align " + s.alignment, "k:", s.code, ".rodata", ".amdhsa_kernel k", ".amdhsa_next_free_vgpr 8", ".amdhsa_next_free_sgpr 8",
		s.fields, ".end_amdhsa_kernel",
	}
	if s.metadata != "" {
		lines = append(lines, ".amdgpu_metadata", "amdhsa.kernels:", "- .symbol: k.kd", s.metadata, ".end_amdgpu_metadata")
	}
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "\n\n", "\n")
	return diag.Example{Processor: "gfx900", Bad: fmt.Sprintf(text, bad), Good: fmt.Sprintf(text, good)}
}

const (
	kernargPointer = ".amdhsa_user_sgpr_kernarg_segment_ptr 1"
	loadAndStore   = "s_load_dwordx2 s[4:5], s[0:1], %s\ns_waitcnt lgkmcnt(0)\nglobal_store_dword v0, v0, s[4:5]\ns_endpgm"
)

var unsetRule = diag.Rule{
	ID:      "kernel/unset-register",
	Why:     "A wave starts with only the registers that its descriptor enables; the others hold what an earlier wave left there.",
	Targets: "all", Source: usage,
	Example: sample{code: "v_add_u32 v0, v0, v1\ns_endpgm", fields: ".amdhsa_system_vgpr_workitem_id %s"}.example("0", "1"),
}

var argumentRangeRule = diag.Rule{
	ID:      "kernel/argument-range",
	Why:     "The runtime fills only as many bytes of arguments as the kernel declares.",
	Targets: "all", Source: usage,
	Example: sample{code: loadAndStore, fields: kernargPointer + "\n.amdhsa_kernarg_size 16"}.example("16", "8"),
}

var astrideRule = diag.Rule{
	ID:      "kernel/argument-astride",
	Why:     "Half of one argument and half of the next make no pointer.",
	Targets: "all", Source: "LLVM's AMDGPUUsage, on the metadata of arguments",
	Example: sample{code: loadAndStore, fields: kernargPointer, metadata: `  .args:
  - {.offset: 0, .size: 8, .value_kind: global_buffer}
  - {.offset: 8, .size: 8, .value_kind: global_buffer}`}.example("4", "8"),
}

var argumentAlignmentRule = diag.Rule{
	ID:      "kernel/argument-alignment",
	Why:     "A scalar load ignores the low bits of its address, so it gets other bytes than it names.",
	Targets: "all", Source: "AMD's ISA manuals, on scalar memory addressing",
	Example: sample{code: loadAndStore, fields: kernargPointer}.example("6", "8"),
}

var scratchRule = diag.Rule{
	ID:      "kernel/scratch-segment",
	Why:     "A wave has scratch memory only if its descriptor enables it, and only as much as that asks for.",
	Targets: "all", Source: usage,
	Example: sample{
		code:   "s_add_u32 s0, s0, s5\ns_addc_u32 s1, s1, 0\nbuffer_store_dword v0, off, s[0:3], 0 offset:4\ns_endpgm",
		fields: ".amdhsa_user_sgpr_private_segment_buffer 1\n.amdhsa_system_sgpr_private_segment_wavefront_offset 1\n.amdhsa_private_segment_fixed_size %s",
	}.example("0", "8"),
}

var descriptorRule = diag.Rule{
	ID:      "kernel/descriptor",
	Why:     "A launch cannot provide more LDS than the processor has, nor more user SGPRs or arguments than the descriptor counts.",
	Targets: "all", Source: usage,
	Example: sample{code: "s_endpgm", fields: ".amdhsa_group_segment_fixed_size %s"}.example("81920", "65536"),
}

var metadataRule = diag.Rule{
	ID:      "kernel/metadata",
	Why:     "The runtime sizes a launch by the metadata and the hardware runs it by the descriptor, so the two must agree.",
	Targets: "all", Source: "LLVM's AMDGPUUsage, on code object metadata",
	Example: sample{code: "s_endpgm", fields: ".amdhsa_group_segment_fixed_size 1024", metadata: "  .group_segment_fixed_size: %s"}.example("512", "1024"),
}

var entryRule = diag.Rule{
	ID:      "kernel/entry-alignment",
	Why:     "The hardware keeps the address of a kernel without its low 8 bits.",
	Targets: "all", Source: usage,
	Example: sample{alignment: "%s", code: "s_endpgm"}.example("2", "8"),
}

var endRule = diag.Rule{
	ID:      "kernel/runs-off-end",
	Why:     "A wave runs until s_endpgm, through whatever bytes follow its kernel.",
	Targets: "all", Source: "AMD's ISA manuals, on program flow",
	Example: sample{code: "v_mov_b32 v1, 0%s"}.example("", "\ns_endpgm"),
}

const slip = "a usual slip; the code is legal, but hardly what its author meant"

var unreadCompareRule = diag.Rule{
	ID:      "kernel/unread-compare",
	Why:     "Most scalar arithmetic overwrites SCC, so a branch may not test what its compare found.",
	Targets: "all", Source: slip,
	Example: sample{code: "loop:\n%s\ns_cbranch_scc1 loop\ns_endpgm"}.
		example("s_cmp_lt_u32 s0, 9\ns_add_u32 s0, s0, 1", "s_add_u32 s0, s0, 1\ns_cmp_lt_u32 s0, 10"),
}

var wrongCarryRule = diag.Rule{
	ID:      "kernel/wrong-carry",
	Why:     "The high half of a 64-bit sum needs the carry of its low half, and goes wrong only for rare addresses without it.",
	Targets: "all", Source: slip,
	Example: sample{code: "s_add_u32 s0, s0, 64\n%s\ns_endpgm", fields: kernargPointer}.
		example("s_lshl_b32 s2, s2, 2\ns_addc_u32 s1, s1, 0", "s_addc_u32 s1, s1, 0\ns_lshl_b32 s2, s2, 2"),
}

var idleStoreRule = diag.Rule{
	ID:      "kernel/store-without-lanes",
	Why:     "A store does nothing while EXEC is 0, as it is after a loop that runs until no lane is left.",
	Targets: "all", Source: slip,
	Example: sample{
		code:   "s_mov_b64 s[4:5], exec\nloop:\nv_add_u32 v0, 64, v0\nv_cmpx_gt_u32 vcc, 256, v0\ns_cbranch_execnz loop\n%s\ns_endpgm",
		fields: kernargPointer,
	}.example("global_store_dword v0, v0, s[0:1]\ns_mov_b64 exec, s[4:5]", "s_mov_b64 exec, s[4:5]\nglobal_store_dword v0, v0, s[0:1]"),
}

var overwrittenInputRule = diag.Rule{
	ID:      "kernel/overwritten-input",
	Why:     "A compiler may give an output of inline assembly the register of an input, unless the output is marked early-clobber.",
	Targets: "all", Source: slip,
	Example: sample{code: "v_mov_b32 v1, 2.0\n;;#ASMSTART\n%s\n;;#ASMEND\ns_endpgm"}.
		example("v_mul_f32 v1, v0, v0\nv_add_f32 v0, v1, v1", "v_mul_f32 v2, v0, v0\nv_add_f32 v0, v2, v1"),
}
