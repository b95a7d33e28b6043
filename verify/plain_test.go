package verify

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/op"
)

// eachPlainForm stands a checker at each opcode of some targets in turn.
func eachPlainForm(t *testing.T, visit func(*checker, plainForm)) {
	t.Helper()
	for _, processor := range []string{"gfx600", "gfx803", "gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"} {
		f := &amdgpu.Function{Target: amdgputest.Target(t, processor)}
		c := &checker{f: f, t: f.Target, plain: formsByTarget{}.of(f)}
		for code := range op.All() {
			c.visit(&amdgpu.Inst{Op: code})
			if form := c.plainForm(); form.places != nil {
				visit(c, form)
			}
		}
	}
}

func (r *run) operand(sort int, index uint64) amdgpu.Operand {
	switch value := r.first + int64(bits.RotateLeft64(index, -int(r.rotation))); sort {
	case constants:
		return amdgpu.Imm(value)
	case blocks:
		return amdgpu.BlockID(value).Operand()
	default:
		return amdgpu.Reg(value).Operand()
	}
}

func TestRunsHaveNoGaps(t *testing.T) {
	tried := 0
	eachPlainForm(t, func(c *checker, form plainForm) {
		for i, place := range form.places {
			spec := &c.d.Operands()[i]
			for sort, r := range place.runs {
				for index := uint64(0); index < r.count; index += 1 + r.count/257 {
					o := r.operand(sort, index)
					if tried++; c.f.PlaceFault(c.d, spec, o) != amdgpu.Legal || r.scalars == 0 && c.f.UsesConstantBus(o, spec) {
						require.Failf(t, "taken for plain", "%s as the %s of %s on %s", o, spec.Name, c.in.Op, c.t)
					}
				}
			}
		}
	})
	require.Greater(t, tried, 10_000_000)
}

func TestWhatIsAdmittedBreaksNoRuleOfOperands(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(count int) int { return random.IntN(count) }
	odd := []amdgpu.Operand{
		{}, amdgpu.NoReg.Operand(), amdgpu.M0.Operand(), amdgpu.VCCHi.Operand(), amdgpu.Virtual(0).Operand(), amdgpu.AGPR(0, 1).Operand(),
		amdgpu.Imm(65), amdgpu.Imm(-17), amdgpu.Imm(0x1234_5678), amdgpu.Imm(math.MaxUint32), amdgpu.Imm(math.MaxUint32 + 1),
		amdgpu.Imm(math.MinInt32), amdgpu.Imm(math.MinInt32 - 1), amdgpu.Float(1), amdgpu.Imm(1).With(amdgpu.ForcedLiteral),
	}
	near := func(place *plainPlace) amdgpu.Operand {
		sorts := lo.Filter(lo.Range(len(place.runs)), func(sort, _ int) bool { return place.runs[sort].count > 0 })
		if len(sorts) == 0 || pick(8) == 0 {
			return odd[pick(len(odd))]
		}
		sort := sorts[pick(len(sorts))]
		r := &place.runs[sort]
		o := r.operand(sort, [...]uint64{0, 1, r.count / 2, r.count - 1, r.count}[pick(5)])
		if pick(16) == 0 {
			o.Mods = amdgpu.Neg
		}
		return o
	}
	admitted, refused := 0, 0
	eachPlainForm(t, func(c *checker, form plainForm) {
		for range 24 {
			args := lo.Map(form.places, func(place *plainPlace, _ int) amdgpu.Operand { return near(place) })
			if pick(2) == 0 {
				args[form.tied] = args[form.tie]
			}
			if c.in.Args = args; !form.admits(args) {
				refused++
			} else if admitted++; !c.checkOperands() || len(c.findings) > 0 {
				require.Failf(t, "taken for plain", "%s on %s: %v", c.in, c.t, c.findings)
			}
		}
	})
	require.Greater(t, min(admitted, refused), 50_000)
}
