; data[255 - i] = 2 * sqrt(data[i]), for one workgroup of 256. It assembles, and has three mistakes.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.globl roots
.p2align 8
.type roots,@function
roots:
  s_load_dwordx2 s[2:3], s[0:1], 0x0
  v_lshlrev_b32 v1, 2, v0
  v_sub_u32 v2, 1020, v1
  s_waitcnt lgkmcnt(0)
  global_load_dword v3, v1, s[2:3]
  v_sqrt_f32 v3, v3
  v_add_f32 v3, v3, v3
  ds_write_b32 v2, v3
  ds_read_b32 v3, v1
  s_waitcnt lgkmcnt(0)
  global_store_dword v1, v3, s[2:3]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel roots
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_kernarg_size 8
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 4
  .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: roots
    .symbol: roots.kd
    .args: [{.name: data, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .reqd_workgroup_size: [256, 1, 1]
    .max_flat_workgroup_size: 256
    .wavefront_size: 64
    .sgpr_count: 10
    .vgpr_count: 4
.end_amdgpu_metadata
