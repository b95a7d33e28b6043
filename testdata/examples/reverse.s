; 256 work-items reverse an array through LDS. The barrier between the write and the read is missing.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.globl reverse
.p2align 8
.type reverse,@function
reverse:
  s_load_dwordx2 s[2:3], s[0:1], 0x0
  v_lshlrev_b32 v1, 2, v0
  v_sub_u32 v2, 1020, v1
  s_waitcnt lgkmcnt(0)
  global_load_dword v3, v1, s[2:3]
  s_waitcnt vmcnt(0)
  ds_write_b32 v1, v3
  ds_read_b32 v3, v2
  s_waitcnt lgkmcnt(0)
  global_store_dword v1, v3, s[2:3]
  s_endpgm

.rodata
.amdhsa_kernel reverse
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 4
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
