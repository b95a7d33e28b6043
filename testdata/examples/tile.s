; One wave multiplies tiles of two matrices, by way of LDS. It has a hazard and bank conflicts.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.globl tile
.p2align 8
.type tile,@function
tile:
  s_load_dwordx4 s[4:7], s[0:1], 0x0
  v_lshlrev_b32 v1, 3, v0
  v_lshlrev_b32 v2, 5, v0
  v_mov_b64 v[8:9], 0
  v_mov_b64 v[10:11], 0
  s_mov_b32 s2, 16
  s_waitcnt lgkmcnt(0)
.Lstep:
  global_load_dwordx2 v[4:5], v1, s[4:5]
  global_load_dwordx2 v[6:7], v1, s[6:7]
  v_add_u32 v1, 512, v1
  s_add_i32 s2, s2, -1
  s_waitcnt vmcnt(1)
  ds_write_b64 v2, v[4:5]
  ds_read_b64 v[12:13], v2
  s_cmp_lg_u32 s2, 0
  s_waitcnt vmcnt(0) lgkmcnt(0)
  v_mfma_f32_16x16x16_f16 v[8:11], v[12:13], v[6:7], v[8:11]
  s_nop 1
  s_cbranch_scc1 .Lstep
  global_store_dwordx4 v2, v[8:11], s[4:5]
  s_endpgm

.rodata
.amdhsa_kernel tile
  .amdhsa_group_segment_fixed_size 2560
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 14
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 16
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: tile, .symbol: tile.kd, .reqd_workgroup_size: [64, 1, 1], .max_flat_workgroup_size: 64, .wavefront_size: 64,
     .kernarg_segment_size: 16, .kernarg_segment_align: 8, .group_segment_fixed_size: 2560, .private_segment_fixed_size: 0,
     .vgpr_count: 14, .sgpr_count: 14}
.end_amdgpu_metadata
