package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/verify/internal/lanes"
)

func decodeALU(d *amdgpu.Desc) handler {
	if !alu.Knows(d.Code()) {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		switch x := &w.decoded; {
		case !x.Decode(w.f, in):
			w.fail(ErrMalformed)
		case x.IsScalar:
			w.runScalar(x)
		default:
			w.runVector(x, in)
		}
	}
}

// readSources reports whether some source may differ between lanes.
func (w *Wave) readSources(x *alu.Inst) (perLane bool) {
	for i, o := range x.Sources {
		if o.Kind != amdgpu.KindNone {
			perLane = w.read(o, &w.sources[i]).perLane || perLane
		}
	}
	return perLane
}

func (w *Wave) compute(x *alu.Inst, lane int, flag bool) (uint64, bool) {
	return x.Compute(&alu.Inputs{
		Sources: [3]uint64{w.sources[0].lanes[lane], w.sources[1].lanes[lane], w.sources[2].lanes[lane]},
		Old:     w.old.lanes[lane], Flag: flag, Lane: lane, Undefined: w.undefined&1 != 0,
	})
}

// runScalar computes once, or for every lane, active or not, if some input is per-lane.
func (w *Wave) runScalar(x *alu.Inst) {
	results, flags, perLane := &w.result, &w.carry, w.readSources(x)
	flags.perLane = false
	if x.ReadsOld {
		perLane = w.read(x.Old, &w.old).perLane || perLane
	}
	if x.FlagIn.Reg() == amdgpu.SCC {
		w.read(x.FlagIn, flags)
	} else if x.FlagIn.Kind != amdgpu.KindNone {
		w.readCondition(x.FlagIn, allLanes, flags)
	}
	perLane = perLane || flags.perLane
	for lane := range int(choose(perLane, int64(w.size), 1)) {
		result, flag := w.compute(x, lane, flags.lanes[lane] != 0)
		results.lanes[lane], flags.lanes[lane] = result, uint64(bit(flag))
	}
	if results.perLane, flags.perLane = perLane, perLane; !perLane {
		results.fill(results.lanes[0])
		flags.fill(flags.lanes[0])
	}
	w.write(w.place(x.Exec.Operand()), results)
	if x.SavesExec {
		results = &w.sources[1]
	}
	w.write(w.place(x.Result), results)
	w.clobber(x.Clobbered.Operand())
	if x.FlagOut.Reg() != amdgpu.SCC { // a pseudo-instruction's carry is a lane mask
		for lane, flag := range &flags.lanes {
			flags.lanes[lane] = -flag
		}
	}
	w.write(w.place(x.FlagOut), flags)
}

func (w *Wave) runVector(x *alu.Inst, in *amdgpu.Inst) {
	w.readSources(x)
	computed := w.exec
	if lanes.IsDPP(in.Desc()) {
		m := w.move(in)
		computed = w.route(&m, &w.sources[0])
	}
	var flagsIn, flagsOut uint64
	if x.FlagIn.Kind != amdgpu.KindNone {
		flagsIn = w.readMask(x.FlagIn)
	}
	if x.Result.IsReg() && (x.ReadsOld || computed != w.exec) {
		w.result = *w.read(x.Old, &w.old)
	}
	for lane := range lanes.Of(computed) {
		result, flag := w.compute(x, lane, lanes.Has(flagsIn, lane))
		w.result.lanes[lane] = result
		flagsOut |= uint64(bit(flag)) << lane
	}
	w.result.perLane = true
	w.write(w.place(x.Result), &w.result)
	w.clobber(x.Clobbered.Operand())
	if x.FlagOut.IsReg() {
		w.writeValue(x.FlagOut, flagsOut)
	}
	if x.Exec != amdgpu.NoReg {
		w.setExec(flagsOut)
	}
}
