package listing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/listing"
)

const objdump = `
k.hsaco:	file format elf64-amdgpu

Disassembly of section .rodata:

0000000000000100 <table>:
	v_cndmask_b32_e32 v0, s1, v0, vcc                          // 000000000100: 00000001

Disassembly of section .text:

0000000000001200 <_Z5scalePf>:
; scale.hip:3
	s_cbranch_scc1 tail                                        // 000000001200: BF850003
	v_mov_b32_e32 v1, 0x12345                                  // 000000001204: 7E0202FF 00012345
	s_endpgm                                                   // 00000000120C: BF810000

0000000000001210 <tail>:
	s_branch 65532// 000000001210: BF82FFFC <_Z5scalePf+0x4>
	s_nop 0                                                    // 000000001214: BF800000
		...

0000000000001300 helper:
	s_setpc_b64 s[30:31]                                       // 000000001300: BE801D1E
`

const rga = `; -------- Disassembly --------------------
shader main
  asic(GFX10_3)
  type(CS)
  sgpr_count(14)
  wave_size(64)

  s_cbranch_execz  label_0008                           // 000000000000: BF880001
  v_mov_b32     v13, 0                                  // 000000000004: 7E1A0280
label_0008:
  s_endpgm                                              // 000000000008: BF810000
  s_code_end                                            // 00000000000C: BF9F0000
end
`

const aco = `After lowering to hw instructions:
BB0
	s_nop imm:1
	s_endpgm
disasm:
BB0:
	s_mov_b64 exec, -1                                          ; befe04c1
	s_nop 1                                                     ; bf800001
	(then repeated 2 times)
	s_cbranch_scc0 BB0                                          ; bf84fffb
BB2:
	(invalid instruction)                                       ; ffffffff
	s_endpgm                                                    ; bf810000

/* constant data */
[000000] 3f800000 00000000
BB0:
	s_endpgm                                                    ; bf810000
`

const rocgdb = `(gdb) disassemble /s
Dump of assembler code for function add<float>(float*):
add.hip:
3	  v_sum += x;
   0x00007f0000001200 <+0>:	s_cbranch_execz 1  # 0x7f0000001208 <add<float>(float*)+8>
=> 0x00007f0000001204 <+4>:	s_nop 1
   0x7f0000001208 <add<float>(float*)+8>:   s_endpgm
End of assembler dump.`

const rocgdbWithBytes = "   0x00007f0000001204 <+4>:\t01 00 80 bf\ts_nop 1\n   0x00007f0000001208:\tbf810000\ts_endpgm\n"

func read(text, target string) (*amdgpu.Module, error) {
	return listing.Read([]byte(text), listing.Options{Name: "k.txt", Target: amdgpu.TargetChoice{ID: target}})
}

// summary gives each function's name, kind and wave size, then the line, address and opcode of each instruction.
func summary(m *amdgpu.Module) string {
	var b strings.Builder
	for _, f := range m.Functions {
		fmt.Fprintf(&b, "[%s %s %d]", f.Name, []string{"fragment", "kernel", "shader", "callable"}[f.Kind], f.Target.WaveSize())
		for _, block := range f.Blocks {
			for _, in := range block.Insts {
				l := m.Locator.Locate(in.Pos)
				fmt.Fprintf(&b, " %d", l.Line)
				if l.HasAddress {
					fmt.Fprintf(&b, "@%x", l.Address&0xff)
				}
				fmt.Fprint(&b, ":", in.Op)
			}
			b.WriteString(";")
		}
		for range flow.Unresolved(f) {
			b.WriteString("?")
		}
	}
	return b.String()
}

func TestRead(t *testing.T) {
	for _, test := range []struct{ name, text, target, want string }{
		{"objdump", objdump, "gfx900", "[scale(float*) kernel 64] 13@0:S_CBRANCH_SCC1; 14@4:V_MOV_B32_e32 15@c:S_ENDPGM; 18@10:S_BRANCH;" +
			"[helper callable 64] 23@0:S_SETPC_B64_return;"},
		{"RGA", rga, "", "[main shader 64] 8@0:S_CBRANCH_EXECZ; 9@4:V_MOV_B32_e32; 11@8:S_ENDPGM;"},
		{"RGA without words", "shader main\n asic(gfx900)\n s_branch label_1\nlabel_1:\n s_endpgm\nend", "", "[main fragment 64] 3:S_BRANCH; 5:S_ENDPGM;"},
		{"ACO", aco, "gfx1030", "[shader shader 64] 7:S_MOV_B64 8:S_NOP 8:S_NOP 8:S_NOP 10:S_CBRANCH_SCC0; 12:INVALID 13:S_ENDPGM;" +
			"[shader shader 32] 18:S_ENDPGM;"},
		{"rocgdb", rocgdb, "gfx900", "[add<float>(float*) fragment 64] 5@0:S_CBRANCH_EXECZ; 6@4:S_NOP; 7@8:S_ENDPGM;"},
		{"rocgdb with bytes", rocgdbWithBytes, "gfx900", "[ fragment 64] 1@4:S_NOP 2@8:S_ENDPGM;"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r\n")} {
				require.True(t, listing.Sniff([]byte(text)))
				m, err := read(text, test.target)
				require.NoError(t, err)
				assert.Equal(t, test.want, summary(m))
			}
		})
	}
}

func TestSniffLeavesAssemblyAlone(t *testing.T) {
	for _, text := range []string{
		"", "s_nop 0\ns_endpgm\n", "s_nop 0\ns_mov_b32 s0, 1.0 ; 3f800000\ns_endpgm\n",
		".text\nk:\n\ts_endpgm // 000000001200: BF810000\n",
	} {
		assert.False(t, listing.Sniff([]byte(text)), text)
	}
	for _, file := range amdgputest.Corpus(t, "gfx900", amdgputest.Assembly) {
		assert.False(t, listing.Sniff(file.Data), file.Name)
	}
}

func TestBadLinesAreUncheckedAndTheRestIsRead(t *testing.T) {
	for line, text := range map[int]string{
		16: strings.Replace(objdump, "BF810000\n", "BF810000\n\ts_nop 0\n", 1),
		6:  strings.Replace(rocgdb, "s_nop", "s_nope", 1),
	} {
		m, err := read(text, "gfx900")
		require.NoError(t, err)
		require.Len(t, m.Findings, 1)
		assert.Equal(t, diag.SeverityUnchecked, m.Findings[0].Severity)
		assert.Equal(t, line, m.Locator.Locate(m.Findings[0].At.Pos).Line)
		assert.Greater(t, m.Functions[0].NumInsts(), 1)
	}
}

func TestReadErrors(t *testing.T) {
	for want, text := range map[string]string{
		"k.txt: this is SP3":                    "#define X 1\nvar SAVE = 0x1\nshader main\n s_endpgm\nend\n",
		"k.txt: this is no listing":             "s_endpgm",
		"k.txt: the listing has no instruction": "a.o:\tfile format elf64-amdgpu\n",
		"k.txt: this is a log of Mesa's":        "radv shader key\nshader: MESA_SHADER_COMPUTE\n\tv1: %5 = v_mov_b32 0\n",
		"k.txt:9: cannot repeat":                strings.Replace(aco, "2 times", "99999999999 times", 1),
		"is for gfx1100, but gfx900 was given":  strings.Replace(rga, "GFX10_3", "gfx1100", 1),
	} {
		_, err := read(text, "gfx900")
		require.ErrorContains(t, err, want)
	}
	_, err := read(objdump, "")
	assert.ErrorContains(t, err, "no target")
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{objdump, rga, aco, rocgdb, rocgdbWithBytes} {
		f.Add(text)
	}
	f.Fuzz(func(_ *testing.T, text string) {
		if m, err := read(text, "gfx1030"); err == nil {
			summary(m)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	text := amdgputest.Corpus(b, "gfx942", amdgputest.Listing)[1].Data
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, err := listing.Read(text, listing.Options{Target: amdgpu.TargetChoice{ID: "gfx942"}})
		require.NoError(b, err)
	}
}

func Example() {
	const text = `
0000000000001200 <scale>:
	s_nop 1      // 000000001200: BF800001
	s_endpgm     // 000000001204: BF810000`
	m, _ := listing.Read([]byte(text), listing.Options{Name: "scale.dis", Target: amdgpu.TargetChoice{ID: "gfx942"}})
	f := m.Functions[0]
	last := f.Blocks[0].Insts[1]
	fmt.Println(f.Name, last.Op, m.Locator.Locate(last.Pos))
	// Output: scale S_ENDPGM scale.dis:4
}
