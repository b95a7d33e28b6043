package legalize_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify/emu"
)

func generations(t testing.TB) []*amdgpu.Target {
	targets := []*amdgpu.Target{amdgputest.Target(t, "gfx1100", 64)}
	for _, id := range []string{"gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1150", "gfx1201"} {
		targets = append(targets, amdgputest.Target(t, id))
	}
	return targets
}

// computingOpcodes returns the scalar opcodes of a target that compute a value from their operands or load one.
// It goes by the descriptors, not by the legalizer's recipes, so that a missing recipe shows.
func computingOpcodes(target *amdgpu.Target) (codes []op.Code) {
	others := regexp.MustCompile(`EXEC|MOVREL|PC_|_[SG]ET_?(REG|VSKIP|GPR|WAVEID|SHADER|BARRIER)|BRANCH|RFE|CALL|MSG|BARRIER|SLEEP|ALLOC|` +
		`WAIT|VERSION|SUBVECTOR|INDIRECT|BALLOT|_term|_sideeffects|_ec$|_ci$|S_MOVK|IMM_PSEUDO|_[UI]64_[UI]32_PSEUDO`)
	for code := range op.All() {
		d, name := amdgpu.Describe(code), code.String()
		isALU := d.IsSOP1() || d.IsSOP2() || d.IsSOPC() || d.IsSOPK() || strings.HasPrefix(name, "V_S_")
		isLoad := strings.HasPrefix(name, "S_LOAD_") || strings.HasPrefix(name, "S_BUFFER_LOAD_")
		isPseudo := strings.HasPrefix(name, "S_") && strings.HasSuffix(name, "_PSEUDO")
		if ((isALU || isLoad) && target.Encodes(code) || isPseudo) && !others.MatchString(name) {
			codes = append(codes, code)
		}
	}
	return codes
}

// A program is scalar code under construction, fed from VGPRs.
type program struct {
	*amdgpu.Function
	random  *rand.Rand
	values  []amdgpu.Operand // scalar results so far
	outputs []amdgpu.Operand
	inputs  int
	// suitsLLVM avoids what LLVM's own pass gets wrong: the SCC of all but compares, and constants in s_pack and s_xnor.
	suitsLLVM bool
}

func newProgram(target *amdgpu.Target, name string, random *rand.Rand) *program {
	p := &program{Function: &amdgpu.Function{Name: name, Target: target, IsSSA: true, Kind: amdgpu.Callable}, random: random}
	p.NewBlock()
	return p
}

func (p *program) add(code op.Code, operands ...amdgpu.Operand) {
	p.Blocks[0].Insts = append(p.Blocks[0].Insts, p.Build(code, operands...))
}

func (p *program) define(code op.Code, bank amdgpu.Bank, bits int, sources ...amdgpu.Operand) amdgpu.Operand {
	result := p.NewVirtual(p.Target.ClassFor(bank, bits)).Operand()
	p.add(code, append([]amdgpu.Operand{result}, sources...)...)
	return result
}

// input returns a scalar register that holds an argument of the function, from either bank.
func (p *program) input(bank amdgpu.Bank, bits int) amdgpu.Operand {
	const alignment, numArguments = 4, 28
	r := amdgpu.VGPR(p.inputs, bits/32)
	if bank == amdgpu.ScalarBank {
		r = amdgpu.SGPR(p.inputs, bits/32)
	}
	p.inputs = (p.inputs + alignment) % numArguments
	if b := p.Blocks[0]; !slices.Contains(b.LiveIns, r) {
		b.LiveIns = append(b.LiveIns, r)
	}
	return p.define(op.COPY, amdgpu.ScalarBank, bits, p.define(op.COPY, bank, bits, r.Operand()))
}

func (p *program) constant(spec *amdgpu.OperandSpec) amdgpu.Operand {
	field := p.random.Int64N(70)<<16 | p.random.Int64N(64)
	if spec.Type == amdgpu.Float16 {
		return amdgpu.Imm(p.random.Int64N(1 << 15))
	}
	return amdgpu.Imm([]int64{p.random.Int64N(81) - 16, field, field, int64(p.random.Int32())}[p.random.IntN(4)])
}

// apply adds one instruction, with register sources from pick, and keeps its results.
func (p *program) apply(code op.Code, pick func(bits int) amdgpu.Operand) {
	d := amdgpu.Describe(code)
	if slices.Contains(d.ImplicitUses(p.Target), amdgpu.SCC) {
		p.add(op.S_CMP_LT_I32, pick(32), pick(32))
	}
	operands := make([]amdgpu.Operand, len(d.Operands()))
	hasLiteral := d.Has(arg.Imm)
	for i, spec := range d.Operands() {
		switch class := spec.Class(p.Target); {
		case i < d.NumResults():
			operands[i] = p.NewVirtual(class).Operand()
		case spec.Name == arg.Offset:
			operands[i] = amdgpu.Imm(4 * p.random.Int64N(64))
		case spec.Name == arg.SOffset: // within any buffer
			operands[i] = p.define(op.S_AND_B32, amdgpu.ScalarBank, 32, pick(32), amdgpu.Imm(0xfffc))
		case spec.Name == arg.SImm16, spec.Name == arg.Imm:
			operands[i] = amdgpu.Imm(p.random.Int64N(1 << 16))
		case class == amdgpu.NoClass:
			operands[i] = amdgpu.Imm(0)
		case i == 4 && d.NumResults() == 2: // a carry, as a lane mask
			p.add(op.S_CMP_LT_I32, pick(32), pick(32))
			operands[i] = p.NewVirtual(class).Operand()
			p.add(op.COPY, operands[i], amdgpu.SCC.Operand())
		case spec.Constants == amdgpu.LiteralConstants && !hasLiteral && p.random.IntN(5) == 0 &&
			(!p.suitsLLVM || code != op.S_PACK_LL_B32_B16 && code != op.S_XNOR_B32):
			operands[i], hasLiteral = p.constant(&spec), true
		default:
			operands[i] = pick(class.Bits())
		}
	}
	p.add(code, operands...)
	if d.NumResults() > 0 {
		p.values = append(p.values, operands[0])
	}
	if d.NumResults() > 1 {
		p.add(op.COPY, amdgpu.SCC.Operand(), operands[1])
	}
	switch in := &p.Blocks[0].Insts[len(p.Blocks[0].Insts)-1]; {
	case !slices.Contains(d.ImplicitDefs(p.Target), amdgpu.SCC):
	case d.NumResults() == 1 && (p.suitsLLVM || p.random.IntN(4) == 0 || strings.Contains(code.String(), "_U64_PSEUDO")):
		in.Args = append(in.Args, amdgpu.SCC.Operand().With(amdgpu.Def|amdgpu.Implicit|amdgpu.Dead))
	default:
		p.values = append(p.values, p.define(op.S_CSELECT_B32, amdgpu.ScalarBank, 32, amdgpu.Imm(1), amdgpu.Imm(2)))
	}
}

// finish ends the program with the given values in VGPRs.
func (p *program) finish(values []amdgpu.Operand) *amdgpu.Function {
	for _, value := range values {
		p.outputs = append(p.outputs, p.define(op.COPY, amdgpu.VGPRBank, p.Bits(value), value).With(amdgpu.Implicit))
	}
	p.add(op.S_ENDPGM, append([]amdgpu.Operand{amdgpu.Imm(0)}, p.outputs...)...)
	return p.Function
}

func write(t testing.TB, functions []*amdgpu.Function) []byte {
	t.Helper()
	var source bytes.Buffer
	require.NoError(t, mir.Write(&source, functions...))
	return source.Bytes()
}

func TestEveryScalarOpcodeMovesAndKeepsEachLanesValue(t *testing.T) {
	const variants = 4
	for _, target := range generations(t) {
		t.Run(fmt.Sprint(target, "-", target.WaveSize()), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 0))
			var samples []*amdgpu.Function
			for _, code := range computingOpcodes(target) {
				for variant := range variants {
					p := newProgram(target, code.String(), random)
					p.apply(code, func(bits int) amdgpu.Operand {
						if variant > 0 && random.IntN(3) == 0 {
							return p.input(amdgpu.ScalarBank, bits)
						}
						return p.input(amdgpu.VGPRBank, bits)
					})
					f := p.finish(p.values)
					before := f.Clone()
					stats := legalizeAndCheck(t, f, legalize.Options{})
					if !strings.Contains(code.String(), "CMOV") { // whose result is undefined in part
						requireSameValues(t, before, f, emu.Options{Trials: 2, Seed: uint64(variant)})
					}
					if stats.Waterfalls == 0 {
						require.NotContains(t, format(f), "V_READFIRSTLANE")
					}
					if variant == 0 {
						samples = append(samples, f)
					}
				}
			}
			compile(t, target, write(t, samples), afterLLVMsPass)
		})
	}
}

// randomScalarProgram chains opcodes that LLVM's own pass can move.
func randomScalarProgram(target *amdgpu.Target, name string, random *rand.Rand) *amdgpu.Function {
	codes := slices.DeleteFunc([]op.Code{
		op.S_ADD_I32, op.S_SUB_I32, op.S_MUL_I32, op.S_MUL_HI_U32, op.S_AND_B32, op.S_OR_B32, op.S_XOR_B32, op.S_NOT_B32,
		op.S_XNOR_B32, op.S_NAND_B32, op.S_NOR_B32, op.S_ANDN2_B32, op.S_ORN2_B32, op.S_LSHL_B32, op.S_LSHR_B32, op.S_ASHR_I32,
		op.S_MIN_I32, op.S_MAX_U32, op.S_ABS_I32, op.S_BCNT1_I32_B32, op.S_BREV_B32, op.S_SEXT_I32_I8, op.S_FF1_I32_B32,
		op.S_CSELECT_B32, op.S_AND_B64, op.S_OR_B64, op.S_XOR_B64, op.S_LSHL_B64, op.S_LSHR_B64, op.S_ASHR_I64,
		op.S_BCNT1_I32_B64, op.S_ADD_U64_PSEUDO, op.S_SUB_U64_PSEUDO, op.S_PACK_LL_B32_B16,
	}, func(code op.Code) bool { return !target.Supports(code) })
	p := newProgram(target, name, random)
	p.suitsLLVM = true
	for i := range 6 {
		p.values = append(p.values, p.input([]amdgpu.Bank{amdgpu.ScalarBank, amdgpu.VGPRBank, amdgpu.VGPRBank}[i%3], 32<<(i%2)))
	}
	read := map[amdgpu.Operand]bool{}
	for range 2 + random.IntN(20) {
		p.apply(codes[random.IntN(len(codes))], func(bits int) amdgpu.Operand {
			fitting := slices.DeleteFunc(slices.Clone(p.values), func(o amdgpu.Operand) bool { return p.Bits(o) != bits })
			value := fitting[max(random.IntN(len(fitting)), random.IntN(len(fitting)))]
			read[value] = true
			return value
		})
	}
	return p.finish(slices.DeleteFunc(p.values[6:], func(o amdgpu.Operand) bool { return read[o] }))
}

func TestRandomScalarProgramsAreNoLongerThanLLVMs(t *testing.T) {
	const count = 100
	for _, id := range []string{"gfx700", "gfx900", "gfx942", "gfx1100"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			target, random := amdgputest.Target(t, id), rand.New(rand.NewPCG(2, 0))
			var inputs, uniform, perLane []*amdgpu.Function
			for i := range count {
				f := randomScalarProgram(target, fmt.Sprint("f", i), random)
				inputs, uniform, perLane = append(inputs, f), append(uniform, f.Clone()), append(perLane, f.Clone())
				legalizeAndCheck(t, uniform[i], legalize.Options{AssumeUniform: true})
				requireSameValues(t, f, uniform[i], emu.Options{Trials: 2, AssumeUniform: true})
				legalizeAndCheck(t, perLane[i], legalize.Options{})
				requireSameValues(t, f, perLane[i], emu.Options{Trials: 2})
			}
			assert.NotContains(t, string(compile(t, target, write(t, perLane), afterLLVMsPass)), "v_readfirstlane")
			ours := countInstructions(compile(t, target, write(t, uniform), afterLLVMsPass))
			theirs := referenceLength(t, target, write(t, inputs))
			t.Logf("%d instructions, LLVM %d", ours, theirs)
			assert.LessOrEqual(t, ours, theirs)
		})
	}
}
