; One step of a matrix product, with two mistakes that an assembler accepts.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
gemm:
  global_load_dwordx2 v[4:5], v0, s[0:1]
  global_load_dwordx2 v[6:7], v0, s[2:3]
  s_waitcnt vmcnt(1)
  v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], 0
  s_cbranch_scc1 .Lscale
  s_nop 7
.Lscale:
  v_mul_f32 v1, s6, v8
  global_store_dword v0, v1, s[4:5]
  s_endpgm
