package verify

import "github.com/siren/siren/amdgpu/diag"

// Rules returns the rules that [Check] applies.
func Rules() []*diag.Rule {
	return []*diag.Rule{
		&opcodeRule, &operandCountRule, &operandKindRule, &registerRule, &bankRule, &widthRule,
		&alignmentRule, &classRule, &constantBusRule, &literalRule, &immediateRule, &offsetRule,
		&modifierRule, &cachePolicyRule, &tiedRule, &earlyClobberRule, &sdwaRule, &dppRule,
		&movrelRule, &divScaleRule, &mfmaRule, &dualIssueRule, &imageRule, &dataShareRule, &vgprMSBRule,
		&clauseRule, &budgetRule, &vectorToScalarRule, &subRegisterRule, &ssaRule, &phiRule,
		&blockRule, &unknownWordRule, &inlineAsmRule, &genericOpcodeRule, &controlFlowRule, &incompleteTargetRule,
	}
}

var opcodeRule = diag.Rule{
	ID:      "verify/opcode",
	Why:     "Each processor has its own set of instructions, and some exist in one wave size only.",
	Targets: "all", Source: "LLVM 22's instruction tables",
	Example: diag.Example{
		Processor: "gfx803", IsMIR: true,
		Bad:  "$vgpr0 = V_ADD3_U32_e64 $vgpr1, $vgpr2, $vgpr3, implicit $exec",
		Good: "$vgpr0 = V_MAD_U32_U24_e64 $vgpr1, 1, $vgpr2, 0, implicit $exec",
	},
}

var operandCountRule = diag.Rule{
	ID:      "verify/operand-count",
	Why:     "An instruction has exactly the operands that its opcode lists.",
	Targets: "all", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "$sgpr0 = S_AND_B32 $sgpr1, implicit-def $scc",
		Good: "$sgpr0 = S_AND_B32 $sgpr1, 1, implicit-def $scc",
	},
}

var operandKindRule = diag.Rule{
	ID:      "verify/operand-kind",
	Why:     "Some fields of an encoding name only registers, and others hold only numbers.",
	Targets: "all", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_add_f32_e32 v0, v1, 1.0",
		Good:      "v_add_f32_e32 v0, 1.0, v1",
	},
}

var registerRule = diag.Rule{
	ID:      "verify/register",
	Why:     "The number of registers, and which special ones exist, differ between processors.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's assembler",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_mov_b32 s102, 0",
		Good:      "s_mov_b32 s101, 0",
	},
}

var bankRule = diag.Rule{
	ID:      "verify/register-bank",
	Why:     "Each operand is wired to certain register files: scalar, vector or accumulator.",
	Targets: "all", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "buffer_load_dword v0, v1, v[4:7], 0 offen",
		Good:      "buffer_load_dword v0, v1, s[4:7], 0 offen",
	},
}

var widthRule = diag.Rule{
	ID:      "verify/register-width",
	Why:     "An encoding names only the first register of a tuple, and the opcode decides how many are used.",
	Targets: "all", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_load_dwordx4 s[0:1], s[4:5], 0",
		Good:      "s_load_dwordx4 s[0:3], s[4:5], 0",
	},
}

var alignmentRule = diag.Rule{
	ID:      "verify/register-alignment",
	Why:     "The hardware ignores the low bits of a tuple's first register number.",
	Targets: "SGPRs: all; VGPRs and AGPRs: gfx90a and later CDNA", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx90a",
		Bad:       "v_mul_f64 v[0:1], v[3:4], 2.0",
		Good:      "v_mul_f64 v[0:1], v[4:5], 2.0",
	},
}

var classRule = diag.Rule{
	ID:      "verify/register-class",
	Why:     "Some operands exclude certain registers of their bank, such as m0, exec, lds_direct or the VGPRs from 128 up.",
	Targets: "all", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_load_dword m0, s[4:5], 0",
		Good:      "s_load_dword s0, s[4:5], 0",
	},
}

var constantBusRule = diag.Rule{
	ID:      "verify/constant-bus",
	Why:     "SGPRs and literals reach the vector ALU over a bus that carries one value for each instruction, or two from GFX10 on.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_add_f32_e64 v0, s0, s1",
		Good:      "v_mov_b32 v0, s1\nv_add_f32_e32 v0, s0, v0",
	},
}

var literalRule = diag.Rule{
	ID:      "verify/literal",
	Why:     "An instruction has room for at most one 32-bit literal, and some encodings have room for none.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_mul_lo_u32 v0, v1, 1000",
		Good:      "s_movk_i32 s0, 1000\nv_mul_lo_u32 v0, v1, s0",
	},
}

var immediateRule = diag.Rule{
	ID:      "verify/immediate-range",
	Why:     "A value that does not fit in its field is encoded as another one.",
	Targets: "all", Source: "the encodings in AMD's ISA manuals",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "$sgpr0 = S_MOVK_I32 40000",
		Good: "$sgpr0 = S_MOV_B32 40000",
	},
}

var offsetRule = diag.Rule{
	ID:      "verify/offset-range",
	Why:     "An offset that does not fit in its field loses its high bits, in some cases with no word from the assembler.",
	Targets: "all", Source: "the encodings in AMD's ISA manuals",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "buffer_load_dword v0, v1, s[4:7], 0 offen offset:4096",
		Good:      "buffer_load_dword v0, v1, s[4:7], 4 offen offset:4092",
	},
}

var modifierRule = diag.Rule{
	ID:      "verify/modifier",
	Why:     "A modifier works only where the encoding has a bit for it and the processor obeys that bit.",
	Targets: "all", Source: "LLVM 22's assembler",
	Example: diag.Example{
		Processor: "gfx942",
		Bad:       "v_dot2_f32_f16 v0, v1, v2, v3 op_sel:[1,0,0]",
		Good:      "v_dot2_f32_f16 v0, v1, v2, v3",
	},
}

var cachePolicyRule = diag.Rule{
	ID:      "verify/cache-policy",
	Why:     "Each generation has its own cache policy bits, and one of them makes an atomic return the old value.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's assembler",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "global_atomic_add v0, v[2:3], v1, off",
		Good:      "global_atomic_add v0, v[2:3], v1, off glc",
	},
}

var tiedRule = diag.Rule{
	ID:      "verify/tied-operand",
	Why:     "A source that is encoded in the field of the result must be that register.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "$sgpr0 = S_MULK_I32 $sgpr1, 3",
		Good: "$sgpr0 = S_MULK_I32 $sgpr0, 3",
	},
}

var earlyClobberRule = diag.Rule{
	ID:      "verify/early-clobber",
	Why:     "An instruction that works in several passes writes part of its result before it has read all of its sources.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's instruction tables",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_mqsad_u32_u8 v[0:3], v[0:1], v4, v[8:11]",
		Good:      "v_mqsad_u32_u8 v[0:3], v[6:7], v4, v[8:11]",
	},
}

var sdwaRule = diag.Rule{
	ID:      "verify/sdwa",
	Why:     "The SDWA encoding has room for a scalar result or for output modifiers, and which it holds depends on the generation.",
	Targets: "GFX8 to GFX10", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx803", IsMIR: true,
		Bad:  "$vgpr0 = V_ADD_F32_sdwa 0, $vgpr1, 0, $vgpr2, 0, 1, 6, 0, 6, 6, implicit $mode, implicit $exec",
		Good: "$vgpr0 = V_ADD_F32_sdwa 0, $vgpr1, 0, $vgpr2, 0, 0, 6, 0, 6, 6, implicit $mode, implicit $exec",
	},
}

var dppRule = diag.Rule{
	ID:      "verify/dpp",
	Why:     "Each generation has its own lane patterns, and 64-bit operations have at most one of them.",
	Targets: "GFX8 and later", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx90a",
		Bad:       "v_ceil_f64_dpp v[0:1], v[2:3] row_shl:1",
		Good:      "v_ceil_f64_dpp v[0:1], v[2:3] row_newbcast:1",
	},
}

var movrelRule = diag.Rule{
	ID:      "verify/movrel",
	Why:     "An indexed move touches a register that it does not name, so a compiler must list the tuple that holds it.",
	Targets: "GFX6 to GFX8, GFX10 and later", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx803", IsMIR: true,
		Bad:  "$vgpr0 = V_MOVRELS_B32_e32 $vgpr2, implicit $m0, implicit $exec",
		Good: "$vgpr0 = V_MOVRELS_B32_e32 $vgpr2, implicit $m0, implicit $exec, implicit $vgpr2_vgpr3",
	},
}

var divScaleRule = diag.Rule{
	ID:      "verify/div-scale",
	Why:     "v_div_scale scales either its denominator or its numerator, and has no bits for absolute values.",
	Targets: "all", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_div_scale_f32 v0, vcc, |v1|, v1, v2",
		Good:      "v_div_scale_f32 v0, vcc, v1, v1, v2",
	},
}

var mfmaRule = diag.Rule{
	ID:      "verify/mfma",
	Why:     "A large MFMA writes its result while it still reads its accumulator, and its formats decide how many registers it reads.",
	Targets: "CDNA", Source: "AMD's ISA manuals; LLVM 22's assembler",
	Example: diag.Example{
		Processor: "gfx90a",
		Bad:       "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[2:17]",
		Good:      "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]",
	},
}

var dualIssueRule = diag.Rule{
	ID:      "verify/vopd",
	Why:     "Two operations that issue together share the ports of the register file, so they must use different banks.",
	Targets: "GFX11 and later", Source: "AMD's ISA manuals; LLVM 22's assembler",
	Example: diag.Example{
		Processor: "gfx1100",
		Bad:       "v_dual_mul_f32 v0, v4, v2 :: v_dual_add_f32 v1, v8, v3",
		Good:      "v_dual_mul_f32 v0, v4, v2 :: v_dual_add_f32 v1, v3, v8",
	},
}

var imageRule = diag.Rule{
	ID:      "verify/image",
	Why:     "The hardware works out how many registers an image instruction uses from dmask, dim and its flags, not from the tuples written.",
	Targets: "all with image instructions", Source: "AMD's ISA manuals; LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx1030",
		Bad:       "image_load v[0:1], v[4:5], s[0:7] dmask:0x7 dim:SQ_RSRC_IMG_2D",
		Good:      "image_load v[0:2], v[4:5], s[0:7] dmask:0x7 dim:SQ_RSRC_IMG_2D",
	},
}

var dataShareRule = diag.Rule{
	ID:      "verify/data-share",
	Why:     "Some processors have no global data share, and later CDNA reads the data of a wave sync operation as a pair.",
	Targets: "gfx90a and later CDNA, GFX12", Source: "LLVM 22's assembler and machine verifier",
	Example: diag.Example{
		Processor: "gfx90a",
		Bad:       "ds_gws_init v1 gds",
		Good:      "ds_gws_init v2 gds",
	},
}

var clauseRule = diag.Rule{
	ID:      "verify/clause",
	Why:     "A clause holds a bounded number of instructions of one kind.",
	Targets: "GFX10 and later", Source: "AMD's ISA manuals",
	Example: diag.Example{
		Processor: "gfx1030",
		Bad:       "s_clause 1\ns_load_dword s0, s[4:5], 0\ns_mov_b32 s1, 0",
		Good:      "s_clause 1\ns_load_dword s0, s[4:5], 0\ns_load_dword s1, s[4:5], 8",
	},
}

var budgetRule = diag.Rule{
	ID: "verify/kernel-registers",
	Why: "A wave gets only the registers that its kernel's descriptor declares; writes past them are lost or hit other registers. " +
		"Before GFX10, VCC, XNACK_MASK and FLAT_SCRATCH are the last of its SGPRs.",
	Targets: "all", Source: "AMD's ISA manuals; the AMDHSA code object specification",
	Example: diag.Example{
		Processor: "gfx1100",
		Bad:       "k:\nv_mov_b32 v41, 0\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel",
		Good:      "k:\nv_mov_b32 v41, 0\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 42\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel",
	},
}

var vectorToScalarRule = diag.Rule{
	ID:      "verify/vgpr-to-sgpr",
	Why:     "A vector register holds a value for each lane and a scalar register holds one, so no copy leads from the first to the second.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "%0:vgpr_32 = COPY $vgpr0\n%1:sreg_32 = COPY %0",
		Good: "%0:vgpr_32 = COPY $vgpr0\n%1:sreg_32_xm0 = V_READFIRSTLANE_B32 %0, implicit $exec",
	},
}

var subRegisterRule = diag.Rule{
	ID:      "verify/sub-register",
	Why:     "A sub-register index must lie within its register, and match the value that fills it.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "%0:vreg_64 = IMPLICIT_DEF\n%1:vgpr_32 = COPY %0.sub2",
		Good: "%0:vreg_64 = IMPLICIT_DEF\n%1:vgpr_32 = COPY %0.sub1",
	},
}

var ssaRule = diag.Rule{
	ID:      "verify/ssa",
	Why:     "In SSA form each virtual register is written once, as a whole, on every path to its reads.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "%1:sreg_32 = COPY %0:sreg_32\n%0:sreg_32 = S_MOV_B32 0",
		Good: "%0:sreg_32 = S_MOV_B32 0\n%1:sreg_32 = COPY %0",
	},
}

var phiRule = diag.Rule{
	ID:      "verify/phi",
	Why:     "A PHI has a value for each predecessor of its block, and for no other block.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "bb.0:\n%0:sreg_32 = S_MOV_B32 0\nbb.1:\n%1:sreg_32 = PHI %0, %bb.1",
		Good: "bb.0:\n%0:sreg_32 = S_MOV_B32 0\nbb.1:\n%1:sreg_32 = PHI %0, %bb.0",
	},
}

var blockRule = diag.Rule{
	ID:      "verify/block",
	Why:     "A compiler's block starts with its PHIs, ends with its terminators, and lists where they lead.",
	Targets: "all", Source: "LLVM 22's machine verifier",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "S_ENDPGM 0\nS_NOP 0",
		Good: "S_NOP 0\nS_ENDPGM 0",
	},
}

var unknownWordRule = diag.Rule{
	ID:      "verify/unknown-word",
	Why:     "A word that is no instruction of the target may read or write anything.",
	Targets: "all", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_nop 0\n.long 0xffffffff",
		Good:      "s_nop 0\n.long 0xbf800000",
	},
}

var inlineAsmRule = diag.Rule{
	ID:      "verify/inline-asm",
	Why:     "MIR holds inline assembly as text whose registers are not filled in.",
	Targets: "all", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  `INLINEASM &"s_nop 0", 1`,
		Good: "S_NOP 0",
	},
}

var genericOpcodeRule = diag.Rule{
	ID:      "verify/generic-opcode",
	Why:     "MIR from before instruction selection has GlobalISel's generic opcodes, which are no instructions of any processor.",
	Targets: "all", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx900", IsMIR: true,
		Bad:  "%0:_(s32) = G_IMPLICIT_DEF",
		Good: "%0:vgpr_32 = IMPLICIT_DEF",
	},
}

var controlFlowRule = diag.Rule{
	ID:      "verify/unresolved-flow",
	Why:     "What runs after a jump to an unknown address, or what an unknown index reaches, cannot be checked.",
	Targets: "all", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "s_cbranch_scc0 100\ns_endpgm",
		Good:      "s_cbranch_scc0 0\ns_endpgm",
	},
}

var vgprMSBRule = diag.Rule{
	ID:      "verify/vgpr-msb",
	Why:     "An operand encodes eight bits of a VGPR's number, and s_set_vgpr_msb supplies the other two until the next one.",
	Targets: "gfx1250, gfx1251", Source: "what LLVM 22's compiler emits, and LLVM 23's calling convention",
	Example: diag.Example{
		Processor: "gfx1250", IsMIR: true,
		Bad:  "S_SET_VGPR_MSB 1, implicit-def $mode\n$vgpr300 = V_MOV_B32_e32 0, implicit $exec",
		Good: "S_SET_VGPR_MSB 64, implicit-def $mode\n$vgpr300 = V_MOV_B32_e32 0, implicit $exec",
	},
}

var incompleteTargetRule = diag.Rule{
	ID:      "verify/incomplete-target",
	Why:     "The rules of the newest processors are not all public.",
	Targets: "gfx1310, gfx13-generic", Source: "siren's own limit",
	Example: diag.Example{
		Processor: "gfx1310",
		Bad:       "s_endpgm",
	},
}
