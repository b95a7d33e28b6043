package waitstate

import "github.com/siren/siren/amdgpu/op"

// scalarRules are about scalar and hardware registers, whose writes the other units see late.
func scalarRules() []*rule {
	const implicit = "an implicit read of EXEC or FLAT_SCRATCH"
	return []*rule{{
		id: "smrd-sgpr", subject: "SGPR written by a VALU read by a scalar load", source: fromLLVM,
		why:     "The scalar cache does not wait for an SGPR that the vector ALU is writing.",
		example: example{"gfx600", "v_readfirstlane_b32 s4, v0", 4, "s_load_dword s8, s[4:5], 0x0"},
		rows:    []row{between(gfx6, valu.writes(scalars), smem.reads(scalars).as(anyRead), 4)},
	}, {
		id: "smrd-salu", subject: "SGPR written by a SALU read by a scalar buffer load", source: fromLLVM,
		why:     "A scalar buffer load can see the old value of a descriptor that was just written; LLVM guesses the distance.",
		example: example{"gfx600", "s_mov_b32 s4, 0", 4, "s_buffer_load_dword s8, s[4:7], 0x0"},
		rows: []row{
			between(gfx6, salu.writes(scalars), scalarBuffer.reads(scalars).as(address), 4),
			between(gfx6, salu.writes(scalars), scalarBuffer.reads(scalars).as(anyRead&^address), 4).
				llvmOnly("the offset operand"),
		},
	}, {
		id: "vmem-sgpr", subject: "scalar register written by a VALU read by a memory instruction",
		source:  fromBoth,
		why:     "Vector memory instructions do not wait for a scalar register that the vector ALU is writing.",
		example: example{"gfx900", "v_readfirstlane_b32 s8, v0", 5, "buffer_load_dword v1, off, s[4:7], s8"},
		rows: []row{
			between(gfx8|gfx9, valu.writes(scalars), vmem.reads(scalars), 5),
			between(gfx8|gfx9, valu.writes(m0), vmem.reads(m0).as(implicitRead), 5),
			between(gfx8|gfx9, valu.writes(flatScratch|sgprs|vcc), vmem.reads(scalars).as(implicitRead), 5).llvmOnly(implicit),
			between(gfx8|vega|gfx950, valu.writes(exec), vmem.reads(exec).as(implicitRead), 5).llvmOnly(implicit),
			between(gfx908|gfx90a|gfx942, valu.writes(exec), vmem.reads(exec).as(implicitRead), 5).disputed("an implicit read of EXEC",
				"no guide asks for it, and AMD ships nearly 3,000 kernels in MIOpen whose bounds checks are a v_cmpx directly before a load"),
			between(gfx6|gfx7, valu.writes(scalars), vmem.reads(scalars), 5).suspected("GFX6 and GFX7", fromMesa),
		},
	}, {
		id: "div-fmas", subject: "VCC written by a VALU read by v_div_fmas", source: fromBoth,
		why:     "v_div_fmas reads VCC without waiting for a vector instruction that is writing it.",
		example: example{"gfx900", "v_div_scale_f32 v1, vcc, v2, v3, v2", 4, "v_div_fmas_f32 v4, v5, v6, v7"},
		rows:    []row{between(gcn, valu.writes(vcc), divFMAS.reads(vcc).as(implicitRead), 4)},
	}, {
		id: "lane-select", subject: "scalar register written by a VALU used to select a lane", source: fromBoth,
		why:     "v_readlane and v_writelane read their lane number before a vector write of it has landed.",
		example: example{"gfx900", "v_readfirstlane_b32 s4, v0", 4, "v_readlane_b32 s5, v1, s4"},
		rows:    []row{between(gcn, valu.writes(scalars), laneAccess.reads(scalars).as(src1), 4)},
	}, {
		id: "sgpr-valu", subject: "scalar register written by a VALU read by a VALU", source: fromBoth,
		why:     "The vector ALU does not forward a scalar result to the next vector instructions.",
		example: example{"gfx942", "v_readfirstlane_b32 s4, v0", 2, "v_add_u32 v2, s4, v3"},
		rows: []row{
			between(gfx94x, valu.writes(scalars), valu.reads(scalars), 2),
			between(gfx94x, valu.writes(vcc), valu.reads(vcc).as(implicitRead), 2),
			between(gfx94x, valu.writes(scalars), valu.reads(scalars).as(laneMask), 2).disputed("a carry-in, or the mask of v_cndmask",
				"the CDNA3 guide asks 0 wait states for a carry-in and does not name the mask; AMD ships thousands of kernels in aiter and MIOpen "+
					"that break it where a stale mask would show"),
			between(gfx94x, valu.writes(vcc), valu.reads(vcc).as(anyRead&^laneMask), 2).apart().
				llvmOnly("the other half of VCC is read"),
		},
	}, {
		id: "exec-lane", subject: "EXEC written by a VALU and a lane accessed", source: fromBoth,
		why:     "Instructions that read or write one lane see a vector write of EXEC late.",
		example: example{"gfx942", "v_cmpx_eq_u32 vcc, v0, v1", 4, "v_readfirstlane_b32 s4, v2"},
		rows:    []row{between(gfx94x, valu.writes(exec), laneAccess.runs(), 4)},
	}, {
		id: "zero-flag", subject: "mask written by a VALU and its zero flag read as data", source: fromGuides,
		why:     "VCCZ and EXECZ follow a vector write of VCC or EXEC late.",
		example: example{"gfx900", "v_cmp_eq_u32 vcc, v0, v1", 5, "v_mov_b32 v2, src_vccz"},
		rows: []row{
			between(gcn, valu.writes(vcc), valu.reads(vccz), 5).apart().documented("every case", fromGuides),
			between(gcn, valu.writes(exec), valu.reads(execz), 5).apart().documented("every case", fromGuides),
		},
	}, {
		id: "m0-use", subject: "M0 written by a SALU used",
		source:  fromBoth,
		why:     "Messages, GDS, relative moves, interpolation and transfers to or from LDS read M0 before a scalar write lands.",
		example: example{"gfx900", "s_mov_b32 m0, s4", 1, "s_movrels_b32 s5, s8"},
		rows: []row{
			between(gfx8|gfx9, salu.writes(m0), message.runs(), 1),
			between(gfx9, salu.writes(m0), (indexedByM0 | interpolation).runs(), 1),
			between(gfx9&^gfx94x, salu.writes(m0), ldsTransfer.runs(), 1),
			between(gfx94x, salu.writes(m0), ldsTransfer.runs(), 1).when(not(loadsThroughBuffer)),
			between(gfx94x, salu.writes(m0), ldsTransfer.runs(), 1).when(loadsThroughBuffer).disputed("a buffer load into LDS",
				"the CDNA3 guide lists global and scratch loads and buffer stores, but not this; AMD ships over a hundred kernels in aiter "+
					"that change M0 directly before each such load"),
			between(gfx9, salu.writes(m0), valu.reads(ldsDirect), 1).apart(),
			between(gfx9, salu.writes(m0), interpolationVOP3.runs(), 1).
				documented("the VOP3 forms of interpolation", fromGuides),
			between(gfx6|gfx7, salu.writes(m0), message.runs(), 1).suspected("GFX6 and GFX7", fromMesa),
		},
	}, {
		id: "setreg-getreg", subject: "hardware register set and then read",
		source:  fromBoth,
		why:     "A write of a hardware register takes effect late.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4", 2, "s_getreg_b32 s5, hwreg(HW_REG_MODE)"},
		rows: []row{
			between(gcn, setReg.runs(), getReg.runs(), 2).when(sameHardwareRegister),
			between(gcn, salu.runs().of(op.S_SETVSKIP), getReg.runs(), 2).when(getsMode).documented("after s_setvskip", fromGuides),
			between(gcn, setReg.runs(), getReg.runs(), 2).suspected("another hardware register", fromMesa),
		},
	}, {
		id: "setreg-setreg", subject: "hardware register set and then set again",
		source:  fromBoth,
		why:     "A second write of a hardware register can merge its bits with the value from before the first.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4", 2, "s_setreg_b32 hwreg(HW_REG_MODE, 4, 4), s5"},
		rows: []row{
			between(gfx6|gfx7, setReg.runs(), setReg.runs(), 1).when(sameHardwareRegister),
			between(gfx8|gfx9, setReg.runs(), setReg.runs(), 2).when(sameHardwareRegister),
			between(gcn, setReg.runs(), setReg.runs(), 2).
				suspected("another hardware register, or a second wait state on GFX6 and GFX7", fromMesa),
		},
	}, {
		id: "setreg-rfe", subject: "TRAPSTS set and the trap handler left", source: fromBoth,
		why:     "A return from a trap handler reads TRAPSTS before a write of it has landed.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s4", 1, "s_rfe_b64 s[6:7]"},
		rows:    []row{between(gfx8|gfx9, setReg.runs(), salu.runs().of(op.S_RFE_B64, op.S_RFE_RESTORE_B64), 1).when(setsTrapStatus)},
	}, {
		id: "vskip-vector", subject: "MODE.vskip set and a vector instruction issued", source: fromGuides + "; " + fromMesa,
		why:     "The bit that makes a wave skip vector instructions takes effect late when s_setreg writes it.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s4", 2, "v_mov_b32 v1, 0"},
		rows: []row{between(gcn, setReg.runs(), (valu|memory).runs(), 2).when(setsVSkip).
			documented("every case", fromGuides+"; "+fromMesa)},
	}}
}
