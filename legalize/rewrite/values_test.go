package rewrite_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

// A sampler makes instructions on a few physical registers, so that operands often coincide.
type sampler struct {
	*rand.Rand
	target *amdgpu.Target
}

func (s sampler) constant() int64 {
	values := []int64{
		0, 1, -1, 64, 65, -17, 0x7fff, 0x8000, 0xffff, -0x8000, 0x3c00, 0x4248, 0x3c003c00, 0x3f800000, 0x40490fdb, -0x3fb6f025,
		0x3ff0000000000000, 0x4009000000000000, 0x80000000, 0x123456789,
	}
	return values[s.IntN(len(values))]
}

func (s sampler) operand(spec *amdgpu.OperandSpec) amdgpu.Operand {
	class := spec.Class(s.target)
	dwords, number := max(class.Bits()/32, 1), 4*s.IntN(3)
	switch choice := s.IntN(6); {
	case spec.Role == amdgpu.RoleControl && spec.Name == arg.Clamp && choice == 0:
		return amdgpu.Imm(1)
	case spec.Role == amdgpu.RoleControl:
		return amdgpu.Imm(spec.Default())
	case spec.Role != amdgpu.RoleResult && spec.Constants != amdgpu.NoConstants && (choice == 0 || class == amdgpu.NoClass):
		unused := 64 - min(spec.Type.Bits(), 32)
		return amdgpu.Imm(s.constant() << unused >> unused)
	case class.Banks() == amdgpu.ScalarBank && class.Contains(s.target.VCC()) && choice < 4:
		return s.target.VCC().Operand()
	case class.Banks() == amdgpu.ScalarBank, class.Banks()&amdgpu.ScalarBank != 0 && choice == 1:
		return amdgpu.SGPR(number, dwords).Operand()
	case class.Bits() == 16:
		return amdgpu.VGPR(number, 1).Sub(amdgpu.LowHalf).Operand()
	}
	return amdgpu.VGPR(number, dwords).Operand()
}

// function returns a function of one instruction, or nil if that came out illegal.
func (s sampler) function(code op.Code) *amdgpu.Function {
	f := &amdgpu.Function{Name: "f", Target: s.target, IsMIR: true}
	var operands []amdgpu.Operand
	for _, spec := range amdgpu.Describe(code).Operands() {
		o := s.operand(&spec)
		if spec.TiedTo() >= 0 {
			o = operands[spec.TiedTo()]
		} else if spec.HasModifiers && spec.Type == amdgpu.Float32 && s.IntN(8) == 0 {
			o.Mods = amdgpu.Neg
		}
		operands = append(operands, o)
	}
	f.NewBlock().Insts = []amdgpu.Inst{f.Build(code, operands...)}
	if len(verify.Check(f)) > 0 {
		return nil
	}
	return f
}

// A trial applies a rewrite to the last instruction of a function, to which it may first add what the rewrite relies on.
type trial func(s sampler, f *amdgpu.Function) (apply func(*amdgpu.Inst) bool)

func foldTrial(s sampler, f *amdgpu.Function) func(*amdgpu.Inst) bool {
	b := f.Blocks[0]
	r, value := b.Insts[0].Args[s.IntN(len(b.Insts[0].Args))].Reg(), s.constant()
	for i := range min(r.Dwords(), 2) {
		move := op.V_MOV_B32_e32
		if r.Bank() == amdgpu.ScalarBank {
			move = op.S_MOV_B32
		}
		b.Insts = slices.Insert(b.Insts, i, f.Build(move, r.Resize(r.Dwords()).Slice(i, 1).Operand(), amdgpu.Imm(int64(int32(value>>(32*i))))))
	}
	return func(in *amdgpu.Inst) bool { return rewrite.FoldImmediate(f, in, r, value) }
}

func plainTrial(apply func(*amdgpu.Function, *amdgpu.Inst) bool) trial {
	return func(_ sampler, f *amdgpu.Function) func(*amdgpu.Inst) bool {
		return func(in *amdgpu.Inst) bool { return apply(f, in) }
	}
}

func isPlainALU(d *amdgpu.Desc) bool {
	return (d.IsVALU() || d.IsSOP1() || d.IsSOP2() || d.IsSOPC()) && d.Has(arg.Src0) && !d.IsDPP() && !d.IsSDWA() && !d.IsTerminator() &&
		!d.IsCall() && !d.IsMFMA() && d.Base() != op.V_MOVRELSD_2_B32_e64 // which llc rejects in any form
}

func TestRewritesKeepValuesAndLegality(t *testing.T) {
	for _, processor := range []string{"gfx600", "gfx700", "gfx803", "gfx900", "gfx942", "gfx1010", "gfx1100", "gfx1201"} {
		t.Run(processor, func(t *testing.T) {
			s := sampler{rand.New(rand.NewPCG(1, 2)), amdgputest.Target(t, processor)}
			rewritten := slices.Concat(
				s.rewriteEveryOpcode(t, "Shrink", plainTrial(rewrite.Shrink), 400),
				s.rewriteEveryOpcode(t, "ToThreeAddress", plainTrial(rewrite.ToThreeAddress), 20),
				s.rewriteEveryOpcode(t, "FoldImmediate", foldTrial, 400))
			requireLLVMAccepts(t, s.target, rewritten)
		})
	}
}

// rewriteEveryOpcode returns the rewritten instructions, of which the interpreter must have compared a given number.
func (s sampler) rewriteEveryOpcode(t *testing.T, name string, prepare trial, atLeast int) (rewritten []amdgpu.Inst) {
	compared := 0
	for code := range op.All() {
		d := amdgpu.Describe(code)
		if !s.target.Encodes(code) || !isPlainALU(d) {
			continue
		}
		samples := 4
		if d.IsConvertibleToThreeAddress() || d.IsSALU() || d.Base() == op.V_FMA_F32_e64 || d.Base() == op.V_MAD_F32_e64 {
			samples = 24
		}
		for range samples {
			f := s.function(code)
			if f == nil {
				continue
			}
			apply := prepare(s, f)
			before, last := f.Clone(), len(f.Blocks[0].Insts)-1
			old, in := &before.Blocks[0].Insts[last], &f.Blocks[0].Insts[last]
			if !apply(in) {
				require.Equal(t, old, in, "%s failed, but changed the instruction", name)
				continue
			}
			rewritten = append(rewritten, *in)
			if requireEquivalent(t, before, f, name+": "+old.String()+" became "+in.String()) {
				compared++
			}
		}
	}
	t.Logf("%s: %d rewritten, %d compared", name, len(rewritten), compared)
	assert.GreaterOrEqual(t, compared, atLeast, name)
	return rewritten
}

// requireEquivalent reports whether the interpreter could compare the functions.
func requireEquivalent(t *testing.T, before, after *amdgpu.Function, what string) bool {
	t.Helper()
	for _, finding := range verify.Check(after) {
		assert.NotEqual(t, diag.SeverityError, finding.Severity, "%s: %s", what, finding.Message)
	}
	report, err := emu.Compare(before, after, emu.Options{Trials: 3})
	if errors.Is(err, emu.ErrUnsupported) {
		return false
	}
	require.NoError(t, err, what)
	assert.Nil(t, report.Difference, "%s: %v", what, report.Difference)
	return report.Values > 0
}

// requireLLVMAccepts passes instructions through llc's verifier, and what llc prints for them through llvm-mc.
func requireLLVMAccepts(t *testing.T, target *amdgpu.Target, insts []amdgpu.Inst) {
	t.Helper()
	f := &amdgpu.Function{Target: target, IsMIR: true}
	text := bytes.NewBufferString("---\nname: f\nbody: |\n  bb.0:\n")
	for i := range insts {
		text.WriteString("    " + mir.Format(f, &insts[i]) + "\n")
	}
	text.WriteString("    S_ENDPGM 0\n...\n")
	flags := amdgputest.Flags(target)
	assembly, complaints, err := amdgputest.LLVM(t, "llc").Try(text.Bytes(),
		append(flags, "-x=mir", "-mtriple=amdgcn", "-start-after=branch-relaxation", "-verify-machineinstrs", "-disable-symbolication")...)
	_, verdict, _ := bytes.Cut(complaints, []byte("End machine code"))
	require.NoError(t, err, "%.2000s\n%.500s", verdict, complaints)
	if target.Has(feature.True16) {
		flags = append(flags, "-mattr=+real-true16") // which adds the spelling with halves to the other
	}
	amdgputest.LLVM(t, "llvm-mc").Run(t, assembly, append(flags, "-triple=amdgcn", "-filetype=null")...)
}
