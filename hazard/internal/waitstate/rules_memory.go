package waitstate

import "github.com/siren/siren/amdgpu/op"

// memoryRules are about what may follow a memory instruction.
func memoryRules() []*rule {
	const writer = valu | inlineAsm
	stores := func(c class) side { return c.reads(vectors).as(data) }
	return []*rule{{
		id: "store-data", subject: "data of a store wider than 64 bits overwritten",
		source:  fromBoth,
		why:     "A wide store reads the rest of its data after the next instruction has issued.",
		example: example{"gfx900", "global_store_dwordx4 v[0:1], v[4:7], off", 1, "v_mov_b32 v4, 0"},
		rows: []row{
			between(gcn&^gfx6&^gfx94x, stores(wideStore), writer.overwrites(vectors), 1),
			between(gfx94x, stores(wideStore), writer.overwrites(vectors), 2),
			between(gfx94x, stores(wideStoreScalarOffset), valu.overwrites(vectors), 1).
				documented("a buffer store with an SGPR offset", fromLaterFix),
			between(gcn, stores(wideImageStore), valu.overwrites(vectors), 1).
				documented("an image store with a 128-bit descriptor", fromGuides),
			between(gfx6, stores(wideStore), valu.overwrites(vectors), 1).suspected("GFX6", fromMesa),
			between(gcn&^gfx6, stores(wideStore|wideImageStore), (vmem|ds).overwrites(vectors), 1).
				suspected("a load overwrites the data", fromGuides+", which say \"any write\"").
				despite("no load is known to return within one wait state, LLVM does not pad it, and rocSPARSE has it thousands of times"),
		},
	}, {
		id: "smem-store", subject: "scalar store and another scalar memory instruction issued", source: fromMesa,
		why:     "A scalar store or atomic may not share a clause with another scalar memory instruction.",
		example: example{"gfx803", "s_store_dword s8, s[4:5], 0x0", 1, "s_load_dword s9, s[6:7], 0x0"},
		rows: []row{
			between(gfx8|gfx9, scalarStore.runs(), smem.runs(), 1).suspected("every case", fromMesa),
			between(gfx8|gfx9, smem.runs(), scalarStore.runs(), 1).suspected("every case", fromMesa),
		},
	}, {
		id: "nsa-vmem", subject: "long image instruction followed by a buffer access with an unaligned offset", source: fromLLVM,
		why: "A buffer instruction with bit 1 or 2 set in its offset is misread after an image instruction of 16 bytes or more.",
		example: example{
			"gfx1010", "image_sample_d v[20:23], [v0, v2, v4, v6, v8, v10], s[4:11], s[12:15] dmask:0xf dim:SQ_RSRC_IMG_2D",
			1, "buffer_load_dword v1, off, s[4:7], 0 offset:2",
		},
		rows: []row{between(gfx101, longNSA.runs(), unalignedBuffer.runs(), 1)},
	}, {
		id: "fpatomic-denorm", subject: "floating-point atomic followed by s_denorm_mode", source: fromLLVM,
		why:     "A floating-point atomic reads the denormal mode after the next instructions have issued.",
		example: example{"gfx1030", "global_atomic_fmax v[0:1], v2, off", 3, "s_denorm_mode 0"},
		rows:    []row{between(gfx101|gfx103, floatAtomic.runs(), salu.runs().of(op.S_DENORM_MODE), 3).unlessBetween(valu | counterWait)},
	}}
}
