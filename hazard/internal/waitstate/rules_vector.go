package waitstate

// vectorRules are about vector results that the hardware does not forward.
func vectorRules() []*rule {
	const user = valu | memory
	return []*rule{{
		id: "dpp-vgpr", subject: "VGPR written and then read by DPP", source: fromBoth,
		why:     "DPP reads other lanes from the register file, past the forwarding of recent results.",
		example: example{"gfx900", "v_add_f32 v1, v2, v3", 2, "v_mov_b32_dpp v4, v1 row_shr:1 row_mask:0xf bank_mask:0xf"},
		rows: []row{
			between(gfx8|gfx9, valu.writes(vgprs), dpp.reads(vgprs).as(src0), 2),
			between(gfx8|gfx9, anything.writes(vgprs), dpp.reads(vgprs).as(anyRead&^src0), 2).disputed("an operand other than src0",
				"only src0 crosses lanes; AMD's own sample and Mesa's ACO pad only that, and AMD ships it so in aiter and MIOpen"),
			between(gfx8|gfx9, anything.writes(vgprs), dpp.reads(vgprs).as(src0), 2).
				llvmOnly("src0 is written by something other than a VALU"),
		},
	}, {
		id: "dpp-exec", subject: "EXEC written by a VALU used by DPP", source: fromBoth,
		why:     "DPP decides which lanes are valid before a vector write of EXEC has landed.",
		example: example{"gfx900", "v_cmpx_eq_u32 vcc, v0, v1", 5, "v_mov_b32_dpp v4, v2 row_shr:1 row_mask:0xf bank_mask:0xf"},
		rows:    []row{between(gfx8|gfx9, valu.writes(exec), dpp.runs(), 5)},
	}, {
		id: "trans-use", subject: "result of a transcendental read", source: fromBoth,
		why:     "The transcendental unit does not forward its result to the other vector instructions.",
		example: example{"gfx942", "v_sqrt_f32 v1, v0", 1, "v_add_f32 v2, v1, v3"},
		rows: []row{
			between(gfx94x, transcendental.overwrites(vgprs), valu.reads(vgprs).except(transcendental), 1),
			between(gfx94x, transcendental.overwrites(vgprs), ldsTransfer.reads(vgprs), 1).
				llvmOnly("the reader is a load into LDS"),
		},
	}, {
		id: "partial-result", subject: "result that fills part of a VGPR used",
		source: fromBoth,
		why:    "A result that dst_sel or op_sel moves within its register is forwarded before it has been moved.",
		example: example{
			"gfx942", "v_mov_b32_sdwa v1, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:DWORD", 1, "v_add_u32 v2, v1, v3",
		},
		rows: []row{
			between(gfx94x, shiftedResult.overwrites(vgprs), valu.reads(vgprs).as(anyRead), 1),
			between(gfx94x, shiftedResult.overwrites(vgprs), keepsRest.overwrites(vgprs), 1),
			between(gfx94x, mixResult.overwrites(vgprs), valu.reads(vgprs).as(anyRead), 1).
				documented("v_fma_mixlo and v_fma_mixhi", fromLaterFix),
			between(gfx94x, mixResult.overwrites(vgprs), keepsRest.overwrites(vgprs), 1).
				documented("v_fma_mixlo and v_fma_mixhi", fromLaterFix),
			between(gfx950, narrowResult.overwrites(vgprs), valu.reads(vgprs).as(sources), 1).
				suspected("a conversion into byte 0", "llvm-project pull request 117844"),
			between(gfx94x, (shiftedResult|packedHigh|inlineAsm).overwrites(vectors),
				(valu|ldsTransfer|inlineAsm).reads(vectors).as(anyRead|anyWrite), 1).
				disputed("a packed operation is the producer, or the whole register is overwritten",
					"no guide asks for it, and AMD ships over a hundred kernels in aiter that break it"),
		},
	}, {
		id: "vgpr-readlane", subject: "VGPR written and then one of its lanes read", source: fromBoth,
		why:     "v_readlane and v_readfirstlane read the register file, past the forwarding of recent results.",
		example: example{"gfx942", "v_mov_b32 v1, v0", 1, "v_readfirstlane_b32 s4, v1"},
		rows: []row{
			between(gfx94x, valu.writes(vgprs), laneAccess.reads(vgprs).as(src0), 1),
			between(gfx6, interpolation.writes(vgprs), laneAccess.reads(vgprs).as(src0), 1).
				suspected("an interpolation writes the VGPR", fromMesa),
		},
	}, {
		id: "permlane-vgpr", subject: "VGPR written and then swapped between lanes", source: fromBoth,
		why:     "A lane swap reads both of its registers past the forwarding of recent results.",
		example: example{"gfx950", "v_mov_b32 v1, v2", 2, "v_permlane16_swap_b32 v0, v1"},
		rows:    []row{between(gfx950, valu.writes(vgprs), permlaneSwap.reads(vgprs), 2)},
	}, {
		id: "permlane-exec", subject: "EXEC written by a compare used by a lane swap", source: fromBoth,
		why:     "A lane swap sees a compare's write of EXEC late.",
		example: example{"gfx950", "v_cmpx_eq_u32 vcc, v2, v3", 4, "v_permlane16_swap_b32 v0, v1"},
		rows:    []row{between(gfx950, compare.writes(exec), permlaneSwap.runs(), 4)},
	}, {
		id: "dot-read", subject: "result of a dot product read", source: fromBoth,
		why:     "A dot product forwards its result only to the accumulator of the same operation.",
		example: example{"gfx90a", "v_dot4_i32_i8 v1, v2, v3, v4", 3, "v_add_u32 v5, v1, v6"},
		rows: []row{
			between(fromGFX90A, dot.overwrites(vgprs), user.reads(vgprs).except(mfma), 3).when(otherOperation),
			between(fromGFX90A, dot.overwrites(vgprs), dot.reads(vgprs).as(namedReads&^src2), 3),
			between(fromGFX90A, dot.overwrites(vgprs), dot.reads(vgprs), 3).when(otherOpcode).
				llvmOnly("another encoding of the same operation"),
			between(gfx94x, dot.overwrites(vgprs), mfma.reads(vgprs), 3).documented("an MFMA reads the result", fromGuides),
		},
	}, {
		id: "dot-overwrite", subject: "result of a dot product overwritten", source: fromBoth,
		why:     "A dot product writes its result late, over that of a different instruction which follows it.",
		example: example{"gfx90a", "v_dot4_i32_i8 v1, v2, v3, v4", 3, "v_mov_b32 v1, 0"},
		rows: []row{
			between(fromGFX90A, dot.overwrites(vgprs), user.overwrites(vgprs).except(mfma), 3).when(otherOperation),
			between(fromGFX90A, dot.overwrites(vgprs), dot.overwrites(vgprs), 3).when(otherOpcode).
				llvmOnly("another encoding of the same operation"),
		},
	}}
}
