; llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -g -fdebug-compilation-dir=. -filetype=obj scale.s -o scale.o
	.globl _Z5scalePf
	.type _Z5scalePf, @function
_Z5scalePf:
	s_load_dwordx2 s[0:1], s[0:1], 0x0
	v_lshlrev_b32 v0, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_dword v1, v0, s[0:1]
	s_waitcnt vmcnt(0)
	v_mul_f32 v1, 2.0, v1
	global_store_dword v0, v1, s[0:1]
	s_endpgm

	.rodata
	.amdhsa_kernel _Z5scalePf
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_next_free_vgpr 2
		.amdhsa_next_free_sgpr 2
		.amdhsa_accum_offset 4
	.end_amdhsa_kernel
