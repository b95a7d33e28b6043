package build_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify"
	"github.com/siren/siren/verify/emu"
)

const (
	someLanes     = 0x8421_7bde_f0f0_a5c3
	watchedDwords = 24 // of each bank
	firstScratch  = 40
)

var (
	s, v, a = operands(amdgpu.SGPR), operands(amdgpu.VGPR), operands(amdgpu.AGPR)
	scc     = amdgpu.SCC.Operand()
	imm     = amdgpu.Imm
)

func operands(file func(first, count int) amdgpu.Reg) func(first, count int) amdgpu.Operand {
	return func(first, count int) amdgpu.Operand { return file(first, count).Operand() }
}

// A bench runs sequences for one target, and keeps them for LLVM to judge.
type bench struct {
	*testing.T
	target *amdgpu.Target
	exec   uint64
	built  []*amdgpu.Function
}

func TestSequences(t *testing.T) {
	checks := map[string]func(*bench){
		"CopyBetweenAllBanks": checkCopyBetweenAllBanks,
		"CopyConditions":      checkCopyConditions,
		"CopyHalves":          checkCopyHalves,
		"Constant":            checkConstant,
		"Select":              checkSelect,
		"Compare":             checkCompare,
		"Add":                 checkAdd,
		"LDSSpillAddress":     checkLDSSpillAddress,
		"Return":              checkReturn,
		"SpillAndReload":      checkSpillAndReload,
		"ExpandKeepsValues":   checkExpandKeepsValues,
	}
	targets := []*amdgpu.Target{amdgputest.Target(t, "gfx1030", 64)}
	for _, id := range []string{"gfx600", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201"} {
		targets = append(targets, amdgputest.Target(t, id))
	}
	for _, target := range targets {
		t.Run(target.String(), func(t *testing.T) {
			b := &bench{target: target}
			for _, name := range slices.Sorted(maps.Keys(checks)) {
				t.Run(name, func(t *testing.T) {
					b.T, b.exec = t, someLanes
					checks[name](b)
				})
			}
			t.Run("LLVM", b.askLLVM)
		})
	}
}

func (t *bench) askLLVM(sub *testing.T) {
	var assembly, machineIR bytes.Buffer
	for _, f := range t.built {
		if f.NumVirtuals() == 0 {
			require.NoError(sub, asm.Write(&assembly, f))
		}
	}
	require.NoError(sub, mir.Write(&machineIR, t.built...))
	flags := append(amdgputest.Flags(t.target), "-filetype=null")
	amdgputest.LLVM(sub, "llvm-mc").Run(sub, assembly.Bytes(), append(flags, "-triple=amdgcn-amd-amdhsa")...)
	amdgputest.LLVM(sub, "llc").Run(sub, machineIR.Bytes(), append(flags, "-x=mir", "-run-pass=none")...)
}

func (t *bench) builder() *build.Builder {
	b := build.New(&amdgpu.Function{Name: fmt.Sprint("f", len(t.built)), Target: t.target, IsMIR: true})
	b.Scratch = []amdgpu.Reg{amdgpu.SGPR(firstScratch, 4), amdgpu.VGPR(firstScratch, 4)}
	return b
}

func (t *bench) banks() []func(first, count int) amdgpu.Operand {
	if t.target.HasReg(amdgpu.AGPR(0, 1)) {
		return []func(int, int) amdgpu.Operand{s, v, a}
	}
	return []func(int, int) amdgpu.Operand{s, v}
}

func (t *bench) mask(first int) amdgpu.Operand { return s(first, t.target.WaveSize()/32) }

func (t *bench) isActive(lane int) bool { return t.exec>>lane&1 != 0 }

func listing(f *amdgpu.Function) (text string) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			text += mir.Format(f, &b.Insts[i]) + "\n"
		}
	}
	return text
}

// run verifies what was built, and returns the wave before and after it.
func (t *bench) run(b *build.Builder, setUp func(*emu.Wave)) (before, after *emu.Wave) {
	t.Helper()
	f := b.Function
	require.NoError(t, b.Err())
	f.IsSSA = f.NumVirtuals() > 0
	for _, finding := range verify.Check(f) {
		t.Fatalf("%s\n%s", finding.Message, listing(f))
	}
	t.built = append(t.built, f)
	seed := uint64(len(t.built))
	before, after = emu.NewWave(f, seed), emu.NewWave(f, seed)
	for _, w := range []*emu.Wave{before, after} {
		w.Set(t.target.EXEC(), t.exec)
		if w.Set(amdgpu.SCC, seed%2); setUp != nil {
			setUp(w)
		}
	}
	require.NoError(t, after.Run(), listing(f))
	return before, after
}

// A value gives what a dword of a destination should hold in a lane.
type value func(before *emu.Wave, dword, lane int) uint64

func valueOf(o amdgpu.Operand) value {
	return func(before *emu.Wave, dword, lane int) uint64 {
		if o.IsImm() {
			return uint64(uint32(o.Imm() >> (32 * dword)))
		}
		return before.Get(o.Reg().Slice(dword, 1), lane)
	}
}

// expect runs what was built. The destination must get a value in the active lanes, and nothing else may change.
func (t *bench) expect(b *build.Builder, dst amdgpu.Operand, want value, setUp func(*emu.Wave)) {
	t.Helper()
	before, after := t.run(b, setUp)
	watched := []amdgpu.Reg{amdgpu.SCC, amdgpu.VCCLo, amdgpu.VCCHi, amdgpu.EXECLo, amdgpu.M0}
	for _, bank := range t.banks() {
		for number := range watchedDwords {
			watched = append(watched, bank(number, 1).Reg())
		}
	}
	first, _ := dst.Reg().Units()
	for _, r := range watched {
		for _, lane := range []int{0, 1, 2, t.target.WaveSize() - 1} {
			expected := before.Get(r, lane)
			if unit, _ := r.Units(); dst.Reg().Overlaps(r) && (t.isActive(lane) || r.Bank() == amdgpu.ScalarBank) {
				expected = want(before, max(unit-first, 0)/2, lane)
			}
			if got := after.Get(r, lane); got != expected {
				t.Fatalf("lane %d of %s is %#x, not %#x, after\n%s", lane, r, got, expected, listing(b.Function))
			}
		}
	}
}

// both builds a sequence on physical registers, and again on virtual ones that are copied in and out.
func (t *bench) both(want value, setUp func(*emu.Wave), emit func(*build.Builder, []amdgpu.Operand), operands ...amdgpu.Operand) {
	t.Helper()
	b := t.builder()
	emit(b, operands)
	t.expect(b, operands[0], want, setUp)

	b = t.builder()
	virtual := make([]amdgpu.Operand, len(operands))
	for i, o := range operands {
		if virtual[i] = o; !o.IsReg() || o == scc {
			continue
		}
		virtual[i] = b.NewReg(o.Reg().Bank(), o.Reg().Bits())
		if o == t.mask(o.Reg().Number()) {
			virtual[i] = b.NewMask()
		}
		if !b.Function.Class(virtual[i].Reg()).Contains(o.Reg()) {
			return
		}
		if i > 0 {
			b.Copy(virtual[i], o)
		}
	}
	emit(b, virtual)
	b.Copy(operands[0], virtual[0])
	t.expect(b, operands[0], want, setUp)
}
