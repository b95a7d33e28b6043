package waitstate

import (
	"slices"

	"github.com/siren/siren/amdgpu/op"
)

// matrixTiming is one line of the guides' table of what may follow an MFMA that writes a register.
type matrixTiming struct {
	on       family
	producer class
	// Until it is the accumulator of an MFMA: as the very same tuple, or overlapping that of each kind.
	sameTuple, xdl, sgemm, dgemm amount
	// Until it is read by a VALU or as a matrix, read by a memory instruction, or overwritten.
	read, memoryRead, overwrite amount
}

func matrixTimings() []matrixTiming {
	return []matrixTiming{
		{gfx90a, xdl, 0, P, P, P + 1, P + 3, P + 3, P + 3},
		{gfx90a, dgemm4x4, 4, 0, 0, 4, 6, 9, 6},
		{gfx90a, dgemm16x16, 0, 0, 0, 9, 11, 18, 11},

		{gfx942, xdlShort, 2, 3, 3, 3, 5, 5, 5},
		{gfx942, xdlLong, 0, P + 1, P + 1, P + 1, P + 3, P + 3, P + 3},
		{gfx950, xdlShort, 2, 4, 3, 3, 5, 5, 5},
		{gfx950, xdlLong, 0, P + 2, P + 2, P + 2, P + 4, P + 4, P + 4},
		{gfx94x, sgemmShort, 2, 0, 2, 2, 4, 4, 4},
		{gfx94x, sgemmLong, 0, 0, P, P, P + 2, P + 2, P + 2},
		{gfx94x, dgemm4x4, 4, 0, 4, 4, 6, 9, 6},
		{gfx942, dgemm16x16, 0, 0, 9, 9, 11, 18, 11},
		{gfx950, dgemm16x16, 0, 0, 17, 17, 19, 18, 11},
	}
}

// perTiming returns the rows that each line of the table gives.
func perTiming(rowsOf func(t matrixTiming, produces side) []row) []row {
	var rows []row
	for _, t := range matrixTimings() {
		for _, r := range rowsOf(t, t.producer.overwrites(vectors)) {
			if r.wait != 0 {
				rows = append(rows, r.inLLVM22(nearestOnly))
			}
		}
	}
	return rows
}

// usesM0 is the memory instructions for which LLVM 22, having checked M0, forgets gfx908's matrix rules.
const usesM0 = message | indexedByM0 | ldsTransfer

func accumulates(c class) side { return c.reads(vectors).as(src2) }

func multiplies(c class) side { return c.reads(vectors).as(namedReads &^ src2) }

// matrixRules are about MFMAs, which run for many cycles while other instructions issue.
func matrixRules() []*rule {
	const (
		fourPasses = "v_mfma_f32_16x16x16_f16 v[20:23], v[4:5], v[6:7], v[20:23]"
		dgemmFirst = "v_mfma_f64_4x4x4f64 v[20:21], v[4:5], v[6:7], v[20:21]"
	)
	return []*rule{{
		id: "mfma-accumulate", subject: "result of an MFMA used as an accumulator", source: fromBoth,
		why:     "An MFMA's result is forwarded only to an accumulator that is exactly the same registers.",
		example: example{"gfx942", fourPasses, 5, "v_mfma_f32_16x16x16_f16 v[22:25], v[4:5], v[6:7], v[22:25]"},
		rows: slices.Concat(
			[]row{
				between(gfx908, mfma.overwrites(agprs), accumulates(mfma), 2).when(otherTuple),
				between(gfx94x, sgemm.overwrites(vectors), accumulates(xdl), P).when(otherTuple).
					documented("an SGEMM result is the accumulator of an XDL", fromGuides),
			},
			perTiming(func(t matrixTiming, produces side) []row {
				return []row{
					between(t.on, produces, accumulates(mfma), t.sameTuple).when(sameTuple),
					between(t.on, produces, accumulates(xdl), t.xdl).when(otherTuple),
					between(t.on, produces, accumulates(sgemm), t.sgemm).when(otherTuple),
					between(t.on, produces, accumulates(dgemm), t.dgemm).when(otherTuple),
				}
			})),
	}, {
		id: "mfma-mixed-accumulate", subject: "result of an MFMA used as the accumulator of a different MFMA",
		source:  "A proposed change to LLVM (llvm-project pull request 218363)",
		why:     "An accumulator may be forwarded only along a chain of one and the same MFMA operation.",
		example: example{"gfx942", fourPasses, 5, "v_mfma_i32_16x16x32_i8 v[20:23], v[4:5], v[6:7], v[20:23]"},
		rows: perTiming(func(t matrixTiming, produces side) []row {
			return []row{
				between(t.on&gfx94x, produces, accumulates(xdl), t.xdl).when(sameTupleOtherOperation).
					suspected("every case", "llvm-project pull request 218363, which is open"),
				between(t.on&gfx94x, produces, accumulates(sgemm), t.sgemm).when(sameTupleOtherOperation).
					suspected("every case", "llvm-project pull request 218363, which is open"),
				between(t.on&gfx94x, produces, accumulates(dgemm), t.dgemm).when(sameTupleOtherOperation).
					suspected("every case", "llvm-project pull request 218363, which is open"),
			}
		}),
	}, {
		id: "mfma-matrix-read", subject: "result of an MFMA read as an input of an MFMA", source: fromBoth,
		why:     "An MFMA reads its matrices, index and scales from the register file, where an earlier result arrives late.",
		example: example{"gfx942", fourPasses, 7, "v_mfma_f32_16x16x16_f16 v[8:11], v[20:21], v[6:7], v[8:11]"},
		rows: append(
			perTiming(func(t matrixTiming, produces side) []row {
				return []row{between(t.on, produces, multiplies(mfma), t.read)}
			}),
			between(gfx908, mfma.overwrites(agprs), multiplies(mfma), 4).when(otherTuple)),
	}, {
		id: "mfma-valu-read", subject: "result of an MFMA read", source: fromBoth,
		why:     "The vector ALU does not wait for an MFMA to write its result.",
		example: example{"gfx942", fourPasses, 7, "v_add_f32 v1, v21, v2"},
		rows: append(
			perTiming(func(t matrixTiming, produces side) []row {
				return []row{between(t.on, produces, valu.reads(vectors).except(mfma), t.read)}
			}),
			between(gfx908, mfma.overwrites(agprs), accRead.reads(agprs), P+2).inLLVM22(nearestOnly|longestOnTheWay)),
	}, {
		id: "mfma-memory-read", subject: "result of an MFMA read by a memory instruction", source: fromBoth,
		why:     "Memory instructions do not wait for an MFMA to write its result.",
		example: example{"gfx942", fourPasses, 7, "global_store_dword v[0:1], v20, off"},
		rows: perTiming(func(t matrixTiming, produces side) []row {
			return []row{between(t.on, produces, memory.reads(vectors), t.memoryRead)}
		}),
	}, {
		id: "mfma-overwrite", subject: "result of an MFMA overwritten", source: fromBoth,
		why:     "An MFMA writes its result late, over that of an instruction which follows it.",
		example: example{"gfx942", fourPasses, 7, "v_mov_b32 v20, 0"},
		rows: append(
			perTiming(func(t matrixTiming, produces side) []row {
				return []row{
					between(t.on, produces, valu.overwrites(vectors).except(mfma), t.overwrite),
					between(t.on, produces, memory.overwrites(vectors), t.overwrite).llvmOnly("a load overwrites it"),
				}
			}),
			between(gfx908, mfma.overwrites(agprs), accWrite.overwrites(agprs), P-1).inLLVM22(nearestOnly|longestOnTheWay)),
	}, {
		id: "mfma-accumulator-overwrite", subject: "accumulator of an MFMA overwritten", source: fromBoth,
		why:     "An MFMA goes on reading its accumulator during its passes.",
		example: example{"gfx942", "v_mfma_f32_16x16x16_f16 v[20:23], v[4:5], v[6:7], v[8:11]", 3, "v_mov_b32 v8, 0"},
		rows: []row{
			between(gfx908, accumulates(mfma), accWrite.overwrites(agprs), P-3).inLLVM22(nearestOnly | longestOnTheWay),
			between(fromGFX90A, accumulates(xdl), valu.overwrites(vectors).except(mfma), P-1).inLLVM22(nearestOnly),
			between(fromGFX90A, accumulates(xdl), memory.overwrites(vectors), P-1).inLLVM22(nearestOnly).
				llvmOnly("a load overwrites it"),
		},
	}, {
		id: "valu-mfma", subject: "register written by a VALU read by the matrix unit", source: fromBoth,
		why:     "The vector ALU does not forward its results to the matrix unit.",
		example: example{"gfx942", "v_mov_b32 v4, 0", 2, fourPasses},
		rows: []row{
			between(gfx908, (valu | inlineAsm).writes(vgprs), (mfma | accWrite).reads(vgprs), 2),
			between(fromGFX90A, valu.writes(vectors|scalars).except(mfma|dot), mfma.reads(vectors|scalars), 2),
		},
	}, {
		id: "exec-mfma", subject: "EXEC written by a VALU used by the matrix unit", source: fromBoth,
		why:     "The matrix unit sees a vector write of EXEC late.",
		example: example{"gfx942", "v_cmpx_eq_u32 vcc, v0, v1", 4, fourPasses},
		rows: []row{
			between(gfx908, (valu | inlineAsm).writes(exec), mfma.runs(), 4).unlessBetween(setsEXEC),
			between(gfx908, (valu | inlineAsm).writes(exec), accWrite.runs(), 4),
			between(gfx90a|gfx942, valu.writes(exec), mfma.runs(), 4).unlessBetween(setsEXEC),
			between(gfx950, valu.writes(exec), mfma.runs(), 4),
			between(gfx908|gfx90a|gfx942, valu.writes(exec), mfma.runs(), 4).withBetween(setsEXEC).
				disputed("a scalar write has replaced EXEC before the MFMA",
					"the guides speak only of an EXEC that the compare still holds; AMD ships over 400 kernels in MIOpen that break it"),
		},
	}, {
		id: "dgemm-fma64", subject: "an MFMA on 64-bit floats followed by a 64-bit FMA", source: fromLLVM,
		why:     "Matrix and vector multiplications of 64-bit floats share a unit.",
		example: example{"gfx90a", dgemmFirst, 2, "v_fma_f64 v[0:1], v[2:3], v[2:3], v[0:1]"},
		rows:    []row{between(fromGFX90A, dgemm.runs(), valu.runs().of(op.V_FMA_F64_e64, op.V_FMAC_F64_e64), 2).llvmOnly("every case")},
	}, {
		id: "valu-matrix-memory", subject: "VGPR written before a matrix instruction read by a memory instruction", source: fromLLVM,
		why:     "Some matrix instructions make the hardware omit its own wait between a vector write and a memory read.",
		example: example{"gfx90a", "v_mov_b32 v1, 0\n" + dgemmFirst, 1, "global_store_dword v[2:3], v1, off"},
		rows: []row{
			between(gfx908, valu.writes(vgprs).except(accRead), (vmem | ds).reads(vgprs).except(usesM0), 2).withBetween(accRead | accWrite),
			between(gfx908, valu.writes(vgprs), usesM0.reads(vgprs), 2).withBetween(accRead|accWrite).
				documented("the memory instruction uses M0", "LLVM's rule for the other memory instructions"),
			between(gfx90a, valu.writes(vectors), (vmem | ds).reads(vectors), 2).withBetween(dgemm),
		},
	}}
}

// accumulatorRules are about gfx908's moves between VGPRs and AGPRs, which run on its matrix unit.
func accumulatorRules() []*rule {
	return []*rule{{
		id: "accvgpr-write", subject: "AGPR written by v_accvgpr_write used", source: fromLLVM,
		why:     "A move into an AGPR lands late.",
		example: example{"gfx908", "v_accvgpr_write_b32 a0, v0", 3, "v_accvgpr_read_b32 v1, a0"},
		rows: []row{
			between(gfx908, accWrite.overwrites(agprs), accumulates(mfma), 1),
			between(gfx908, accWrite.overwrites(agprs), multiplies(mfma|accRead), 3),
			between(gfx908, accWrite.overwrites(agprs), accWrite.overwrites(agprs), 3).
				llvmOnly("a second move into the same AGPR"),
		},
	}, {
		id: "accvgpr-read", subject: "VGPR written by v_accvgpr_read read by a memory instruction", source: fromLLVM,
		why:     "Memory instructions do not wait for a move out of an AGPR.",
		example: example{"gfx908", "v_accvgpr_read_b32 v1, a0", 2, "global_store_dword v[2:3], v1, off"},
		rows: []row{
			between(gfx908, accRead.writes(vgprs), (vmem | ds).reads(vgprs).as(namedReads&^data).except(usesM0), 2),
			between(gfx908, accRead.writes(vgprs), (vmem | ds).reads(vgprs).as(data).except(usesM0), 2).when(not(writes128BitsOfLDS)),
			between(gfx908, accRead.writes(vgprs), ds.reads(vgprs).as(data).except(usesM0), 2).when(writes128BitsOfLDS).
				disputed("the data of ds_write_b128",
					"AMD's table for gfx908, as rocRoller has it, has no such row; AMD ships over 1,000 kernels in MIOpen that store their results so"),
			between(gfx908, accRead.writes(vgprs), usesM0.reads(vgprs), 2).
				documented("the memory instruction uses M0", "LLVM's rule for the other memory instructions"),
		},
	}}
}
