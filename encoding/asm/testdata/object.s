; One of each kind of section, symbol, datum and relocation.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
.file 1 "/src" "k.c"
.globl k, g, table
.protected g
.weak optional
.hidden h
.type k,@function
rows = 5
.p2align 8
k:
.loc 1 7 3
  s_cbranch_scc0 g
  s_cbranch_scc1 h
  s_getpc_b64 s[0:1]
  s_add_u32 s0, s0, numbers@rel32@lo+4
  s_addc_u32 s1, s1, numbers@rel32@hi+12
  s_getpc_b64 s[0:1]
  s_add_u32 s0, s0, table@gotpcrel32@lo+4
  s_addc_u32 s1, s1, table@gotpcrel32@hi+12
.loc 1 2 0 is_stmt 0
  s_mov_b32 s0, h+4
  s_mov_b32 s0, h-k
  .long 0xbe8000ff, .Lend-k
  .long 0xd1010000, 0x00000200 ; two SGPRs, which no assembler takes
  .p2align 4
g: h:
  s_endpgm
.Lend:
.size k, .Lend-k
inner = k+4
.section .text.other,"ax",@progbits
  s_branch h
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_group_segment_fixed_size 64*rows
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr later
  .amdhsa_next_free_sgpr 9
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
later = 12
numbers:
.byte 1, -2
.short 3
.float 1.5, -0.25
.double 1e10
.octa 0x112233445566778899
.asciz "a\n\101\x42\""
.uleb128 300
.sleb128 -65, 64
.balign 8, 0xaa
.fill 2, 2, 0x1234
.long g-.
.data
.type table,@object
table: .quad k+4, numbers+1, optional
.size table, .-table
.subsection 1
.long 2
.previous
.long 1
.lcomm scratch, 24
.bss
.zero 9
.ident "a tool"
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 320
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 9
    .vgpr_count: 12
    .max_flat_workgroup_size: 64
...
.end_amdgpu_metadata
