package mir_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
)

func Example() {
	file, err := mir.Read([]byte(`# RUN: llc -mcpu=gfx942 %s
name: twice
body: |
  bb.0:
    %sum:sreg_32 = COPY $vgpr0 ; not uniform
`), mir.Options{Name: "twice.mir"})
	if err != nil {
		log.Fatal(err)
	}
	f := file.Functions[0]
	b := f.Blocks[0]
	sum, twice := b.Insts[0].Args[0].Value(), f.NewVirtual(f.Target.ClassFor(amdgpu.VGPRBank, 32))
	f.SetClass(sum.Reg(), f.Class(twice))
	b.Insts = append(b.Insts, f.Build(op.V_ADD_U32_e32, twice.Operand(), sum, sum))
	text, err := file.Bytes()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(text))
	// Output:
	// # RUN: llc -mcpu=gfx942 %s
	// name: twice
	// body: |
	//   bb.0:
	//     %sum:vgpr_32 = COPY $vgpr0 ; not uniform
	//     %1:vgpr_32 = V_ADD_U32_e32 %sum, %sum, implicit $exec
}

func sample(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(tb, err)
	return string(text)
}

func requireLLCAccepts(t *testing.T, text string, flags ...string) {
	t.Run("llc", func(t *testing.T) {
		flags = append(flags, "-x=mir", "-mtriple=amdgcn-amd-amdhsa", "-run-pass=none", "-filetype=null")
		amdgputest.LLVM(t, "llc").Run(t, []byte(text), flags...)
	})
}

func TestHandWritten(t *testing.T) {
	text := sample(t, "handwritten.mir")
	for name, saved := range map[string]string{
		"clean": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\uFEFF" + text,
		"no last newline": strings.TrimSpace(text),
	} {
		t.Run(name, func(t *testing.T) {
			file := read(t, saved)
			require.Equal(t, saved, written(t, file))
			require.Len(t, file.Functions, 2)
			f := file.Functions[0]
			assert.Equal(t, "gfx1030", f.Target.String())
			assert.Equal(t, 64, f.Target.WaveSize())
			assert.True(t, f.IsSSA)
			assert.Equal(t, []amdgpu.FunctionKind{amdgpu.Callable, amdgpu.Kernel}, []amdgpu.FunctionKind{f.Kind, file.Functions[1].Kind})
			assert.Equal(t, []amdgpu.Reg{amdgpu.VGPR(0, 1), amdgpu.SGPR(4, 2)}, f.Blocks[0].LiveIns)
			assert.Nil(t, f.Blocks[0].Succs)
			assert.Equal(t, 16, f.Blocks[1].Align)
			assert.Equal(t, amdgpu.StackObject{Size: 8, Align: 4}, f.Stack[2])
			add := &f.Blocks[0].Insts[1]
			assert.Equal(t, amdgpu.Neg|amdgpu.Abs, add.Arg(arg.Src0).Mods)
			assert.Equal(t, "test.mir:19:5", file.Locator.Locate(add.Pos).String())
			assert.Equal(t, "V_CMP_EQ_U32_e32 0, %0, implicit-def $vcc, implicit $exec", mir.Format(f, &f.Blocks[0].Insts[2]))
			assert.Equal(t, amdgpu.Dwords(1, 1).Operand(), f.Blocks[1].Insts[0].Args[4])
		})
	}
	requireLLCAccepts(t, text, "-mcpu=gfx1030", "-mattr=+wavefrontsize64")
}

func TestEdits(t *testing.T) {
	file := read(t, sample(t, "handwritten.mir"))
	f := file.Functions[0]
	head, tail := f.Blocks[0], f.InsertBlock(1)
	head.Insts, tail.Insts = head.Insts[:3:3], head.Insts[3:]
	head.Succs, tail.Succs = []amdgpu.BlockID{tail.ID}, []amdgpu.BlockID{7, 3}
	added := f.NewVirtual(f.Target.ClassFor(amdgpu.ScalarBank, 32))
	slot := f.NewStackSlot(amdgpu.StackObject{Size: 4, Align: 4, IsSpill: true})
	head.Insts = append(head.Insts, f.Build(op.S_MOV_B32, added.Operand(), slot.Operand()))
	f.SetClass(amdgpu.Virtual(1), f.Target.LaneMaskClass())

	f = file.Functions[1]
	b := f.Blocks[0]
	nop := f.Build(op.S_NOP, amdgpu.Imm(1))
	nop.Flags |= amdgpu.Bundled
	b.Insts = slices.Delete(slices.Insert(b.Insts, 2, nop), 4, 5)
	b.Insts[4].Flags |= amdgpu.Bundled
	b.LiveIns = append(b.LiveIns, amdgpu.VGPR(9, 1))
	f.NewStackSlot(amdgpu.StackObject{Size: 4, IsSpill: true, ID: amdgpu.SGPRSpillStack})

	require.Equal(t, sample(t, "edited.mir"), written(t, file))
	requireLLCAccepts(t, written(t, file), "-mcpu=gfx1030", "-mattr=+wavefrontsize64")
}

func TestRareSyntaxSurvivesRewriting(t *testing.T) {
	llc := amdgputest.LLVM(t, "llc")
	for _, stage := range []string{"-stop-before=si-fix-sgpr-copies", "-stop-after=branch-relaxation"} {
		text := llc.Run(t, []byte(sample(t, "rare.ll")), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", stage)
		file := read(t, string(text))
		assert.Equal(t, amdgpu.Kernel, file.Functions[0].Kind)
		markRewritten(file)
		reprinted := func(text []byte) string { return string(llc.Run(t, text, "-x=mir", "-mcpu=gfx942", "-run-pass=none")) }
		require.Equal(t, reprinted(text), reprinted([]byte(written(t, file))))

		var fresh bytes.Buffer
		require.NoError(t, mir.Write(&fresh, file.Functions...))
		requireLLCAccepts(t, fresh.String(), "-mcpu=gfx942")
	}
}

func TestMemOperands(t *testing.T) {
	f, err := mir.ParseBody(amdgputest.Target(t, "gfx900"), `BUNDLE :: (dereferenceable load (<2 x s32>) from %ir.p + 8, `+
		`align 4, !tbaa !1, addrspace 1), (load store syncscope("agent") acq_rel (p3) on %fixed-stack.1 - 4), (store 2)`)
	require.NoError(t, err)
	value := amdgpu.Pointer{Kind: amdgpu.ToValue, Space: amdgpu.GlobalSpace, Name: "%ir.p"}
	require.Equal(t, []amdgpu.MemOperand{
		{Pointer: value.Add(8), Flags: amdgpu.MemDereferenceable | amdgpu.MemLoad, Size: 8, Align: 4, Type: "<2 x s32>", Notes: "!tbaa !1"},
		{Pointer: amdgpu.StackSlot(-2).Pointer().Add(-4), Flags: amdgpu.MemLoad | amdgpu.MemStore, Size: 4, Type: "p3", Ordering: `syncscope("agent") acq_rel`},
		{Flags: amdgpu.MemStore, Size: 2},
	}, f.Blocks[0].Insts[0].Memory())
	assert.True(t, f.IsDereferenceable(value.Add(12), 4))
	assert.False(t, f.IsDereferenceable(value.Add(12), 5))
	slot := f.NewStackSlot(amdgpu.StackObject{Size: 8}).Pointer()
	assert.True(t, f.IsDereferenceable(slot, 8))
	assert.False(t, f.IsDereferenceable(slot.Add(-1), 4))
	assert.False(t, f.IsDereferenceable(amdgpu.ToStack.Pointer(), 4))
}

func TestNumberedSubRegsAreLLVMs(t *testing.T) {
	text := "# RUN: llc -mcpu=gfx900\nname: f\nfailsVerification: true\nbody: |\n  bb.0:\n"
	for number := 1; ; number++ {
		if _, ok := amdgpu.NumberedSubReg(int64(number)); !ok {
			break
		}
		text += fmt.Sprintf("    %%%d:vreg_1024 = REG_SEQUENCE undef $vgpr0, %d\n", number-1, number)
	}
	file := read(t, text+"...\n")
	markRewritten(file)
	_, body, _ := strings.Cut(written(t, file), "bb.0:")
	printed := amdgputest.LLVM(t, "llc").Run(t, []byte(text), "-x=mir", "-mtriple=amdgcn", "-mcpu=gfx900", "-run-pass=none")
	require.Contains(t, string(printed), strings.TrimSuffix(body, "...\n"))
}

func TestTarget(t *testing.T) {
	const module = "--- |\n  define amdgpu_ps void @f() #0 { ret void }\n" +
		`  attributes #0 = { "target-cpu"="gfx1010" "target-features"="+wavefrontsize64,-xnack" }` + "\n---\n"
	const runs = "# RUN: llc -mcpu=gfx90a \\\n# RUN: -mattr=+xnack\n# RUN: llc -mcpu gfx1100 -mattr=+wavefrontsize64\n"
	for _, c := range []struct{ head, choice, want string }{
		{module, "", "gfx1010:xnack- 64"}, {module, "gfx900", "test.mir:5:1: the input is for gfx1010:xnack-, but gfx900 was given"},
		{runs, "", "gfx90a:xnack+ 64"}, {runs, "gfx1100", "gfx1100 64"}, {runs, "gfx1201", "gfx1201 32"},
		{"", "gfx942:xnack-", "gfx942:xnack- 64"}, {"", "", "test.mir:1:1: " + amdgpu.ErrNoTarget.Error()},
	} {
		file, err := mir.Read([]byte(c.head+"name: f\n...\n"), mir.Options{Name: "test.mir", Target: amdgpu.TargetChoice{ID: c.choice}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(file.Functions[0].Target, file.Functions[0].Target.WaveSize())
		}
		assert.Equal(t, c.want, got)
	}
}

func TestUnreadable(t *testing.T) {
	for body, want := range map[string]string{
		"S_NOPP 0":                            `4:5: unknown opcode "S_NOPP" in LLVM 22; did you mean "S_NOP"?`,
		"S_BRANCH %bb.4":                      "4:14: there is no block bb.4: is the file cut off?",
		"bb.0:":                               "4:5: block bb.0 is defined twice",
		"bb.99999999:":                        "4:5: expected a number from 0 to",
		"$sgpr4_64 = S_MOV_B64 0":             "4:5: expected a register of LLVM 22",
		"%0:vgpr_33 = IMPLICIT_DEF":           `4:8: unknown register class "vgpr_33"`,
		"%0:vgpr_32 = COPY %0:sreg_32":        "4:26: the register has class sreg_32 here, but vgpr_32 earlier",
		"$sgpr0 = S_MOV_B32 %stack.0":         "4:24: the function declares no stack object %stack.0",
		"$sgpr0 = S_MOV_B32 s1":               `4:24: expected an operand, found "s1"`,
		"$sgpr0 = S_ADD_U32 1,":               "4:25: the file is cut off in function f", // llc takes a final comma
		"$sgpr0 = S_ADD_U32 1, , 2":           `4:27: expected an operand`,
		"$sgpr0 = S_ADD_U32 1":                "4:24: the file is cut off in function f",
		"BUNDLE {\n    S_NOP 0":               `4:5: the bundle has no closing "}"`,
		"BUNDLE :: (load (s32) from %ir.p":    `4:37: expected ")", but the line ends`,
		"KILL $vgpr0(tied-def 3)":             "4:5: tied-def 3 names no result",
		"S_NOP 0\nS_NOP 0":                    "5:1: expected a key of a machine function",
		"S_NOP 0\n    liveins: $vgpr0":        "5:5: successors and liveins must come before",
		"S_NOP 0\nfailsVerification: false\n": "the file is cut off",
	} {
		_, err := mir.Read([]byte("name: f\nbody: |\n  bb.0:\n    "+body), mir.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}})
		var unreadable *diag.Error
		require.ErrorAs(t, err, &unreadable, body)
		assert.ErrorContains(t, err, want)
	}
}

func TestGenericOpcodeCostsOnlyItsFunction(t *testing.T) {
	const text = "---\nname: early\nbody: |\n  bb.0:\n    S_NOP 0\n    %0:_(s32) = G_ADD %1, %2\n    S_ENDPGM 0\n...\n" +
		"---\nname: late\nbody: |\n  bb.0:\n    S_NOP 0\n    S_ENDPGM 0\n...\n"
	file, err := mir.Read(text, mir.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}})
	require.NoError(t, err)
	early, late := file.Functions[0], file.Functions[1]
	require.Equal(t, 1, early.NumInsts())
	standIn := early.Blocks[0].Insts[0]
	assert.Equal(t, op.Invalid, standIn.Op)
	assert.Equal(t, 6, file.Locator.Locate(standIn.Pos).Line)
	assert.Equal(t, 2, late.NumInsts())

	written, err := file.Bytes()
	require.NoError(t, err)
	assert.Equal(t, text, string(written))
}

func TestCutOffCompilerOutputIsRefused(t *testing.T) {
	text := amdgputest.Corpus(t, "gfx900", amdgputest.Final)[0].Data
	start := bytes.Index(text, []byte("\nname:"))
	for end := start; end < start+bytes.Index(text[start:], []byte("S_ENDPGM")); end += 37 {
		_, err := mir.Read(text[:end], mir.Options{})
		require.Error(t, err, "%s", text[end-100:end])
	}
}

func TestMalformedOperandsAreRead(t *testing.T) {
	for _, rule := range mir.Rules() {
		for body, findings := range map[string]int{rule.Example.Bad: 1, rule.Example.Good: 0, "V_MOV_B32_e32 1, 2, 3,": 0} {
			assert.Len(t, read(t, "# RUN: llc -mcpu=gfx900\nname: f\nbody: |\n  bb.0:\n    "+body+"\n").Findings, findings, body)
		}
	}
}

func TestWordsOfLLVM23(t *testing.T) {
	instruction := func(text string) amdgpu.Inst {
		return read(t, "# RUN: llc -mcpu=gfx1201\nname: f\nbody: |\n  bb.0:\n    "+text+"\n").Functions[0].Blocks[0].Insts[0]
	}
	for text, want := range map[string]int64{
		"S_WAITCNT .Vmcnt_1_Lgkmcnt_2":            0x427,
		"S_WAITCNT_DEPCTR .VaVdst_0":              0x0f9f,
		"S_WAITCNT_DEPCTR .AllOff":                0xff9f,
		"S_WAIT_LOADCNT_DSCNT .Loadcnt_2_Dscnt_0": 0x200,
	} {
		assert.Equal(t, want, instruction(text).Args[0].Imm(), text)
	}
	asm := instruction(`INLINEASM &"", sideeffect attdialect, regdef:VGPR_32, def $vgpr3`)
	assert.Equal(t, amdgpu.VGPR(3, 1).Operand().With(amdgpu.Def), asm.Args[3])
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(sample(f, "handwritten.mir")))
	f.Add([]byte(sample(f, "edited.mir")))
	f.Fuzz(func(t *testing.T, text []byte) {
		opts := mir.Options{Target: amdgpu.TargetChoice{ID: "gfx1030"}}
		file, err := mir.Read(text, opts)
		if err != nil {
			var unreadable *diag.Error
			require.ErrorAs(t, err, &unreadable)
			return
		}
		again, err := mir.Read([]byte(written(t, file)), opts)
		require.NoError(t, err)
		require.Len(t, again.Functions, len(file.Functions))
		for i, function := range file.Functions {
			require.Equal(t, function.NumInsts(), again.Functions[i].NumInsts())
		}
		markRewritten(file)
		written(t, file)
	})
}
