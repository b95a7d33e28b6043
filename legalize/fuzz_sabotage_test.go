package legalize_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify/emu"
)

// A sabotage breaks an instruction as a faulty rewrite might, if it is of the right kind.
type sabotage func(f *amdgpu.Function, in *amdgpu.Inst) bool

func replacing(from, to op.Code) sabotage {
	return func(_ *amdgpu.Function, in *amdgpu.Inst) bool {
		isMatch := in.Op == from
		if isMatch {
			in.Op = to
		}
		return isMatch
	}
}

func sabotages() map[string]sabotage {
	return map[string]sabotage{
		"a dropped carry": func(_ *amdgpu.Function, in *amdgpu.Inst) bool {
			return in.Op == op.V_ADDC_U32_e64 && in.SetArg(arg.Src2, amdgpu.Imm(0))
		},
		"swapped shift operands": func(_ *amdgpu.Function, in *amdgpu.Inst) bool {
			amount, value := in.Arg(arg.Src0), in.Arg(arg.Src1)
			return in.Op == op.V_LSHLREV_B32_e64 && in.SetArg(arg.Src0, value) && in.SetArg(arg.Src1, amount)
		},
		"a lost source modifier": func(_ *amdgpu.Function, in *amdgpu.Inst) bool {
			return in.Arg(arg.Src1).Mods&amdgpu.Neg != 0 && in.SetArg(arg.Src1, in.Arg(arg.Src1).Value())
		},
		"a waterfall that runs once": func(f *amdgpu.Function, in *amdgpu.Inst) bool {
			isLatch := in.Op == op.SI_WATERFALL_LOOP || in.Op == op.S_CBRANCH_EXECNZ
			if isLatch {
				*in = f.Build(op.S_NOP)
			}
			return isLatch
		},
		"a first-lane read of a per-lane value": func(_ *amdgpu.Function, in *amdgpu.Inst) bool {
			isArgument := in.Op == op.COPY && in.Args[1].Reg() == amdgpu.VGPR(0, 1)
			if isArgument {
				in.Op = op.V_READFIRSTLANE_B32
			}
			return isArgument
		},
		"a shift without its sign":  replacing(op.V_ASHRREV_I32_e64, op.V_LSHRREV_B32_e64),
		"a signed unsigned compare": replacing(op.V_CMP_LT_U32_e64, op.V_CMP_LT_I32_e64),
	}
}

// Not every such edit changes a result: the value may be unused, or never negative.
func TestTheComparisonCatchesBrokenRewrites(t *testing.T) {
	const wanted, searched = 40, 20000
	c := newCampaign(t)
	for name, sabotage := range sabotages() {
		broken, caught := 0, 0
		for number := uint64(0); number < searched && broken < wanted; number++ {
			e := c.experiment(number)
			after := e.before.Clone()
			if _, err := legalize.Function(after, e.options); err != nil || e.options.AssumeUniform || !sabotage.apply(after) {
				continue
			}
			report, err := emu.Compare(e.before, after, emu.Options{Trials: 4})
			require.NoError(t, err)
			if broken++; report.Difference != nil {
				caught++
			}
		}
		t.Logf("%s: caught in %d of %d programs", name, caught, broken)
		assert.Equal(t, wanted, broken, name)
		assert.Greater(t, caught, wanted/3, name)
	}
}

func (s sabotage) apply(f *amdgpu.Function) (changed bool) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			changed = s(f, &b.Insts[i]) || changed
		}
	}
	return changed
}
