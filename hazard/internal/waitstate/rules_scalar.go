package waitstate

// scalarRules are about scalar and hardware registers, whose writes the other units see late.
func scalarRules() []*rule {
	const laneAccess = readLane | readFirstLane | writeLane
	return []*rule{{
		id: "smrd-sgpr", subject: "SGPR written by a VALU read by a scalar load", source: fromLLVM,
		why:     "The scalar cache does not wait for an SGPR that the vector ALU is writing.",
		example: example{"gfx600", "v_readfirstlane_b32 s4, v0", 4, "s_load_dword s8, s[4:5], 0x0"},
		rows:    []row{established(gfx6, valu.writes(scalars), smem.reads(scalars).as(anyRead), 4)},
	}, {
		id: "smrd-salu", subject: "SGPR written by a SALU read by a scalar buffer load", source: fromLLVM,
		why:     "A scalar buffer load can see the old value of a descriptor that was just written; LLVM guesses the distance.",
		example: example{"gfx600", "s_mov_b32 s4, 0", 4, "s_buffer_load_dword s8, s[4:7], 0x0"},
		rows: []row{
			established(gfx6, salu.writes(scalars), scalarBuffer.reads(scalars).as(address), 4),
			llvmOnly(gfx6, salu.writes(scalars), scalarBuffer.reads(scalars).as(anyRead&^address), 4),
		},
	}, {
		id: "vmem-sgpr", subject: "scalar register written by a VALU read by a memory instruction",
		source:  fromBoth + "; " + fromMesa + " for GFX6 and GFX7",
		why:     "Vector memory instructions do not wait for a scalar register that the vector ALU is writing.",
		example: example{"gfx900", "v_readfirstlane_b32 s8, v0", 5, "buffer_load_dword v1, off, s[4:7], s8"},
		rows: []row{
			established(gfx8|gfx9, valu.writes(scalars), vmem.reads(scalars), 5),
			established(gfx8|gfx9, valu.writes(m0), vmem.reads(m0).as(implicitRead), 5),
			llvmOnly(gfx8|gfx9, valu.writes(scalars), vmem.reads(scalars).as(implicitRead), 5),
			suspected(gfx6|gfx7, valu.writes(scalars), vmem.reads(scalars), 5),
		},
	}, {
		id: "div-fmas", subject: "VCC written by a VALU read by v_div_fmas", source: fromBoth,
		why:     "v_div_fmas reads VCC without waiting for a vector instruction that is writing it.",
		example: example{"gfx900", "v_div_scale_f32 v1, vcc, v2, v3, v2", 4, "v_div_fmas_f32 v4, v5, v6, v7"},
		rows:    []row{established(gcn, valu.writes(vcc), divFMAS.reads(vcc).as(implicitRead), 4)},
	}, {
		id: "lane-select", subject: "scalar register written by a VALU used to select a lane", source: fromBoth,
		why:     "v_readlane and v_writelane read their lane number before a vector write of it has landed.",
		example: example{"gfx900", "v_readfirstlane_b32 s4, v0", 4, "v_readlane_b32 s5, v1, s4"},
		rows:    []row{established(gcn, valu.writes(scalars), (readLane | writeLane).reads(scalars).as(src1), 4)},
	}, {
		id: "sgpr-valu", subject: "scalar register written by a VALU read by a VALU", source: fromBoth,
		why:     "The vector ALU does not forward a scalar result to the next vector instructions.",
		example: example{"gfx942", "v_cmp_eq_u32 vcc, v0, v1", 2, "v_cndmask_b32 v2, v3, v4, vcc"},
		rows: []row{
			established(gfx94x, valu.writes(scalars), valu.reads(scalars), 2),
			established(gfx94x, valu.writes(vcc), valu.reads(vcc).as(implicitRead), 2),
			llvmOnly(gfx94x, valu.writes(scalars), valu.reads(scalars).as(carryIn), 2),
			llvmOnly(gfx94x, valu.writes(vcc), valu.reads(vcc).as(anyRead), 2).apart(),
		},
	}, {
		id: "exec-lane", subject: "EXEC written by a VALU and a lane accessed", source: fromBoth,
		why:     "Instructions that read or write one lane see a vector write of EXEC late.",
		example: example{"gfx942", "v_cmpx_eq_u32 vcc, v0, v1", 4, "v_readfirstlane_b32 s4, v2"},
		rows:    []row{established(gfx94x, valu.writes(exec), laneAccess.runs(), 4)},
	}, {
		id: "zero-flag", subject: "mask written by a VALU and its zero flag read as data", source: fromGuides,
		why:     "VCCZ and EXECZ follow a vector write of VCC or EXEC late.",
		example: example{"gfx900", "v_cmp_eq_u32 vcc, v0, v1", 5, "v_mov_b32 v2, src_vccz"},
		rows: []row{
			documented(gcn, valu.writes(vcc), valu.reads(vccz), 5).apart(),
			documented(gcn, valu.writes(exec), valu.reads(execz), 5).apart(),
		},
	}, {
		id: "m0-use", subject: "M0 written by a SALU used",
		source:  fromBoth + "; " + fromMesa + " for GFX6 and GFX7",
		why:     "Messages, GDS, relative moves, interpolation and transfers to or from LDS read M0 before a scalar write lands.",
		example: example{"gfx900", "s_mov_b32 m0, s4", 1, "s_movrels_b32 s5, s8"},
		rows: []row{
			established(gfx8|gfx9, salu.writes(m0), message.runs(), 1),
			established(gfx9, salu.writes(m0), (scalarMoveRelative | interpolation | addThreadID | ldsTransfer).runs(), 1),
			established(gfx9, salu.writes(m0), valu.reads(ldsDirect), 1).apart(),
			documented(gfx9, salu.writes(m0), interpolationVOP3.runs(), 1),
			suspected(gfx6|gfx7, salu.writes(m0), message.runs(), 1),
		},
	}, {
		id: "setreg-getreg", subject: "hardware register set and then read",
		source:  fromBoth + "; " + fromMesa + " for different registers",
		why:     "A write of a hardware register takes effect late.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4", 2, "s_getreg_b32 s5, hwreg(HW_REG_MODE)"},
		rows: []row{
			established(gcn, setReg.runs(), getReg.runs(), 2).when(sameHardwareRegister),
			documented(gcn, setVSkip.runs(), getReg.runs(), 2).when(getsMode),
			suspected(gcn, setReg.runs(), getReg.runs(), 2),
		},
	}, {
		id: "setreg-setreg", subject: "hardware register set and then set again",
		source:  fromBoth + "; " + fromMesa + " for different registers",
		why:     "A second write of a hardware register can merge its bits with the value from before the first.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s4", 2, "s_setreg_b32 hwreg(HW_REG_MODE, 4, 4), s5"},
		rows: []row{
			established(gfx6|gfx7, setReg.runs(), setReg.runs(), 1).when(sameHardwareRegister),
			established(gfx8|gfx9, setReg.runs(), setReg.runs(), 2).when(sameHardwareRegister),
			suspected(gcn, setReg.runs(), setReg.runs(), 2),
		},
	}, {
		id: "setreg-rfe", subject: "TRAPSTS set and the trap handler left", source: fromBoth,
		why:     "A return from a trap handler reads TRAPSTS before a write of it has landed.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s4", 1, "s_rfe_b64 s[6:7]"},
		rows:    []row{established(gfx8|gfx9, setReg.runs(), trapReturn.runs(), 1).when(setsTrapStatus)},
	}, {
		id: "vskip-vector", subject: "MODE.vskip set and a vector instruction issued", source: fromGuides + "; " + fromMesa,
		why:     "The bit that makes a wave skip vector instructions takes effect late when s_setreg writes it.",
		example: example{"gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s4", 2, "v_mov_b32 v1, 0"},
		rows:    []row{documented(gcn, setRegVSkip.runs(), (valu | memory).runs(), 2)},
	}}
}
