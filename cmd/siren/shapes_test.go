package main

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
)

// A shape writes a program of about n lines that is hard in one way.
type shape struct {
	name  string
	write func(w *program, n int)
}

type program struct {
	strings.Builder
	processor string
}

func (w *program) printf(format string, args ...any) { fmt.Fprintf(w, format, args...) }

// kernel writes a kernel with its descriptor, so that the checks of the launch and of races run too.
func (w *program) kernel(name string, body func()) {
	w.printf(".text\n.globl %s\n.p2align 8\n.type %[1]s,@function\n%[1]s:\n", name)
	w.printf("v_and_b32 v0, 255, v0\nv_lshlrev_b32 v0, 2, v0\nv_mov_b32 v1, 0\nv_mov_b32 v2, 0\ns_cmp_eq_u32 s0, 0\n")
	body()
	w.printf("s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel %s\n.amdhsa_next_free_vgpr 256\n.amdhsa_next_free_sgpr 16\n", name)
	w.printf(".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_group_segment_fixed_size 4096\n")
	if w.processor == "gfx942" {
		w.printf(".amdhsa_accum_offset 256\n")
	}
	w.printf(".end_amdhsa_kernel\n")
}

func inKernel(body func(w *program, n int)) func(*program, int) {
	return func(w *program, n int) { w.kernel("k", func() { body(w, n) }) }
}

// rotating returns one of 200 registers.
func rotating(i int) int { return 8 + i%200 }

const exchange = "ds_write_b32 v0, v1\ns_waitcnt lgkmcnt(0)\ns_barrier\nds_read_b32 v2, v0 offset:256\ns_waitcnt lgkmcnt(0)\ns_barrier\nv_add_f32 v1, v2, v1\n"

var assemblyShapes = []shape{
	// Straight code.
	{"straight", inKernel(func(w *program, n int) {
		for i := range n / 4 {
			w.printf("ds_read_b32 v%d, v0\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\nv_mul_f32 v2, v1, v2\n", rotating(i))
		}
	})},
	// Unrolled code with 48 loads in flight.
	{"unrolled", inKernel(func(w *program, n int) {
		for i := range n / 3 {
			w.printf("global_load_dword v%d, v0, s[0:1]\ns_waitcnt vmcnt(%d)\nv_add_f32 v1, v%d, v1\n", rotating(i+48), 48-i%50/49*40, rotating(i))
		}
	})},
	// Exchanges through LDS, with barriers.
	{"barriers", inKernel(func(w *program, n int) { w.WriteString(strings.Repeat(exchange, n/7)) })},
	// Nothing but faults.
	{"faults", inKernel(func(w *program, n int) {
		w.WriteString(strings.Repeat("ds_read_b32 v1, v2\nv_rcp_f32 v3, v1\nv_add_f32 v2, v3, v3\n", n/3))
	})},
	// A label and a jump for each instruction.
	{"labels", inKernel(func(w *program, n int) {
		for i := range n / 4 {
			w.printf("1:\nv_add_f32 v1, v2, v1\ns_branch label%d\nlabel%[1]d:\n", i)
		}
	})},
	// Branches around the waits for 200 registers.
	{"blocks", inKernel(func(w *program, n int) {
		for i := range n / 5 {
			w.printf("ds_read_b32 v%d, v0\ns_cbranch_scc1 .L%d\ns_waitcnt lgkmcnt(0)\nv_add_f32 v1, v%[1]d, v1\n.L%d:\n", rotating(i), i)
		}
	})},
	// Nests of loops, each 1,000 deep, that lack their waits.
	{"nested", inKernel(func(w *program, n int) {
		const depth = 1000 // of the loops that one branch can still span
		for nest := range n / (5 * depth) {
			for i := range depth {
				w.printf(".L%d_%d:\nv_add_f32 v1, v%d, v1\n", nest, i, rotating(i))
			}
			for i := depth - 1; i >= 0; i-- {
				w.printf("v_mul_f32 v2, v1, v2\nds_read_b32 v%d, v0\ns_cbranch_scc1 .L%d_%d\n", rotating(i), nest, i)
			}
		}
	})},
	// One nest of loops.
	{"deep", inKernel(func(w *program, n int) {
		depth := n / 20 // a branch reaches no further
		for i := range depth {
			w.printf(".L%d:\nv_add_f32 v1, v%d, v1\n", i, rotating(i))
		}
		for i := depth - 1; i >= 0; i-- {
			w.printf("v_rcp_f32 v%d, v0\ns_cbranch_scc1 .L%d\n", rotating(i), i)
		}
	})},
	// Many macros and symbols.
	{"macros", inKernel(func(w *program, n int) {
		for i := range n / 8 {
			w.printf(".set r%d, %d\n.macro m%[1]d reg\n.if \\reg > 0\nv_rcp_f32 v[\\reg], v1\n.endif\n.endm\nm%[1]d r%[1]d\nv_add_f32 v1, v[r%[1]d], v1\n", i, rotating(i))
		}
	})},
	// One repetition with a fault in each round, which only waits outside it may cure.
	{"repeated", inKernel(func(w *program, n int) {
		w.printf(".set i, 0\n.rept %d\nds_read_b32 v[8+i%%200], v0\nv_add_f32 v1, v[8+i%%200], v1\n.set i, i+1\n.endr\n", n/6)
	})},
	// Many small kernels with LDS, a fault and metadata.
	{"kernels", func(w *program, n int) {
		for i := range n / 40 {
			w.kernel(fmt.Sprint("k", i), func() { w.printf("%sds_read_b32 v3, v0 offset:%d\nv_add_f32 v1, v3, v1\n", exchange, 4*(i%256)) })
		}
		w.printf(".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n")
		for i := range n / 40 {
			w.printf("  - .name: k%d\n    .symbol: k%[1]d.kd\n    .kernarg_segment_size: 0\n    .kernarg_segment_align: 8\n", i)
			w.printf("    .group_segment_fixed_size: 4096\n    .private_segment_fixed_size: 0\n    .max_flat_workgroup_size: 256\n")
			w.printf("    .wavefront_size: %d\n    .sgpr_count: 16\n    .vgpr_count: 256\n", lo.Ternary(w.processor == "gfx942", 64, 32))
		}
		w.printf("...\n.end_amdgpu_metadata\n")
	}},
}

// function writes MIR in which %0 is a vector register, and %1 a scalar copy of it. The body returns its result's number.
func (w *program) function(name string, body func() int) {
	w.printf("---\nname: %s\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0, $sgpr0\n", name)
	w.printf("    %%0:vgpr_32 = COPY $vgpr0\n    %%1:sreg_32 = COPY %%0\n    %%uniform:sreg_32 = COPY $sgpr0\n")
	w.printf("    $vgpr0 = COPY %%%d\n    S_ENDPGM 0, implicit $vgpr0\n...\n", body())
}

func inFunction(body func(w *program, n int) int) func(*program, int) {
	return func(w *program, n int) { w.function("k", func() int { return body(w, n) }) }
}

func chain(w *program, n int) int {
	for i := 1; i < n; i++ {
		w.printf("    %%%d:sreg_32 = S_ADD_I32 %%%d, 77, implicit-def dead $scc\n", i+1, i)
	}
	return n
}

var mirShapes = []shape{
	// One chain of scalar instructions that must all move.
	{"chain", inFunction(chain)},
	// Values that are all alive at once.
	{"spills", inFunction(func(w *program, n int) int {
		half := chain(w, n/2)
		for i := range half - 1 {
			w.printf("    %%%d:sreg_32 = S_XOR_B32 %%%d, %%%d, implicit-def dead $scc\n", half+i+1, half+i, i+1)
		}
		return 2*half - 1
	})},
	// Branches with a PHI after each.
	{"branches", inFunction(func(w *program, n int) int {
		for i := range n / 6 {
			w.printf("    S_CMP_EQ_U32 %%uniform, %d, implicit-def $scc\n    S_CBRANCH_SCC1 %%bb.%d, implicit $scc\n", i, 2*i+2)
			w.printf("  bb.%d:\n    %%%d:sreg_32 = S_ADD_I32 %%%[1]d, 77, implicit-def dead $scc\n", 2*i+1, 2*i+2)
			w.printf("  bb.%d:\n    %%%d:sreg_32 = PHI %%%d, %%bb.%d, %%%[1]d, %%bb.%[3]d\n", 2*i+2, 2*i+3, 2*i+1, 2*i)
		}
		return n/6*2 + 1
	})},
	// One nest of loops with a PHI in each.
	{"loops", inFunction(func(w *program, n int) int {
		depth := n / 6
		for i := 1; i <= depth; i++ {
			w.printf("  bb.%d:\n    %%%d:sreg_32 = PHI %%%d, %%bb.%d, %%%d, %%bb.%d\n", i, i+1, i, i-1, 2*depth+2-i, 2*depth+1-i)
		}
		for i := depth + 1; i <= 2*depth; i++ {
			w.printf("  bb.%d:\n    %%%d:sreg_32 = S_ADD_I32 %%%d, 1, implicit-def dead $scc\n", i, i+1, i)
			w.printf("    S_CMP_EQ_U32 %%uniform, 0, implicit-def $scc\n    S_CBRANCH_SCC1 %%bb.%d, implicit $scc\n", 2*depth+1-i)
		}
		w.printf("  bb.%d:\n", 2*depth+1)
		return 2*depth + 1
	})},
	// Many small functions.
	{"functions", func(w *program, n int) {
		for i := range n / 30 {
			w.function(fmt.Sprint("k", i), func() int { return chain(w, 20) })
		}
	}},
}
