package verify_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/amdgputest"
)

const (
	diamond = "bb.0:\n%0:sreg_32 = S_MOV_B32 0\nS_CBRANCH_SCC0 %bb.2, implicit undef $scc\nbb.1:\n%1:sreg_32 = S_MOV_B32 1\nbb.2:\n"
	pair    = "%0:vgpr_32 = IMPLICIT_DEF\n%1:sreg_32 = IMPLICIT_DEF\n"
	exec    = ", implicit $exec"
	modes   = ", implicit $mode, implicit $exec"
)

// A mirCase is a function's body with the rules that it breaks.
type mirCase struct {
	name, processor, body, rules string
	llcAccepts                   bool // although it breaks a rule
}

func mirCases() []mirCase {
	return []mirCase{
		{name: "PHI", body: diamond + "%2:sreg_32 = PHI %0, %bb.0, %1, %bb.1"},
		{name: "PHI lacks a value", body: diamond + "%2:sreg_32 = PHI %0, %bb.0", rules: "phi"},
		{name: "PHI with exchanged values", body: diamond + "%2:sreg_32 = PHI %1, %bb.0, %0, %bb.1", rules: "ssa"},
		{name: "late PHI", body: diamond + "S_NOP 0\n%2:sreg_32 = PHI %0, %bb.0, %1, %bb.1", rules: "block"},
		{name: "read twice off the path", body: diamond + "%2:sreg_32 = S_MUL_I32 %1, %1", rules: "ssa"},
		{name: "never written", body: "%1:sreg_32 = COPY %0:sreg_32", rules: "ssa"},
		{name: "undef", body: "%1:sreg_32 = COPY undef %0:sreg_32"},
		{name: "unlisted successor", body: "bb.0:\nsuccessors: %bb.1\nS_BRANCH %bb.2\nbb.1:\nS_NOP 0\nbb.2:\nS_NOP 0", rules: "block"},
		{name: "sequence", body: pair + "%2:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1"},
		{name: "sequence without index", body: pair + "%2:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1", rules: "operand-kind"},
		{
			name: "sequence with one part twice", body: pair + "%2:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %0, %subreg.sub0",
			rules: "sub-register", llcAccepts: true,
		},
		{
			name: "scalar sequence of a VGPR", body: pair + "%2:sreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1",
			rules: "vgpr-to-sgpr", llcAccepts: true,
		},
		{name: "masked copy", body: "%0:vreg_64 = IMPLICIT_DEF\n%1:vreg_64 = COPY_LANEMASK %0, lanemask(0x3)"},
		{name: "masked copy of all", body: "%0:vreg_64 = IMPLICIT_DEF\n%1:vreg_64 = COPY_LANEMASK %0, lanemask(0xF)", rules: "sub-register"},
		{name: "undef on a whole result", body: "undef %0:sreg_32 = S_MOV_B32 0", rules: "sub-register"},
		{name: "lane mask", body: "%0:vreg_1 = IMPLICIT_DEF\n%1:sreg_64 = COPY %0"},
		{name: "physical copy", body: "$sgpr0 = COPY $vgpr0", rules: "vgpr-to-sgpr", llcAccepts: true},
		{name: "two faults", body: pair + "%2:vgpr_32 = S_MUL_I32 %0, %1", rules: "register-bank register-bank"},
		{name: "class with m0", body: pair + "%2:sreg_32 = V_READFIRSTLANE_B32 %0" + exec, rules: "register-class"},
		{name: "bus", body: pair + "%2:vgpr_32 = V_ADD_U32_e64 %1, $sgpr0, 0" + exec, rules: "constant-bus"},
		{name: "wider bus", processor: "gfx1030", body: pair + "%2:vgpr_32 = V_ADD_U32_e64 %1, $sgpr0, 0" + exec},
		{
			name: "unaligned class", processor: "gfx90a", rules: "register-alignment",
			body: "%0:vreg_64 = IMPLICIT_DEF\n%1:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0" + exec,
		},
		{name: "div_scale", body: "$vgpr0, $vcc = V_DIV_SCALE_F32_e64 0, $vgpr1, 0, $vgpr2, 0, $vgpr3, 0, 0" + modes, rules: "div-scale"},
		{name: "SDWA select", body: "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr1, 0, 7, 0, 6" + exec, rules: "immediate-range"},
		{name: "SDWA preserve", body: "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr1, 0, 4, 2, 6" + exec, rules: "sdwa"},
		{name: "reserved DPP", body: "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 256, 15, 15, 0" + exec, rules: "dpp"},
		{name: "wave shift on RDNA", processor: "gfx1030", body: "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 304, 15, 15, 0" + exec, rules: "dpp"},
		{name: "scalar store", processor: "gfx803", body: "S_STORE_DWORD_SGPR $sgpr0, $sgpr2_sgpr3, $sgpr4, 0", rules: "register-class"},
		{name: "unsigned SOPK", body: "S_CMPK_EQ_U32 $sgpr0, -1, implicit-def $scc", rules: "immediate-range"},
		{name: "GDS", processor: "gfx90a", body: "$vgpr0 = DS_READ_B32_gfx9 $vgpr1, 0, 1" + exec, rules: "data-share"},
		{
			name: "clause of half registers", processor: "gfx1100",
			body: "S_CLAUSE 1\n$vgpr0_lo16 = GLOBAL_LOAD_UBYTE_D16_t16 $vgpr2_vgpr3, 0, 0" + exec +
				"\nGLOBAL_STORE_SHORT_t16 $vgpr2_vgpr3, $vgpr1_hi16, 0, 0" + exec + "\nS_WAITCNT 0",
		},
		{
			name: "clause that a half register ends", processor: "gfx1100", rules: "clause", llcAccepts: true,
			body: "S_CLAUSE 1\n$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0" + exec + "\n$vgpr1_lo16 = DS_READ_U16_t16 $vgpr2, 0, 0" + exec,
		},
		{name: "comment in inline assembly", body: `INLINEASM &"; use", 1`},
	}
}

func TestMIR(t *testing.T) {
	for _, c := range mirCases() {
		want := lo.Map(strings.Fields(c.rules), func(id string, _ int) string { return "verify/" + id })
		assert.Equal(t, want, ruleIDs(checkText(t, lo.CoalesceOrEmpty(c.processor, "gfx900"), true, c.body)), c.name)
	}
}

func TestMIRCasesAgreeWithLLVM(t *testing.T) {
	llc := amdgputest.LLVM(t, "llc")
	for _, c := range mirCases() {
		body := lo.Ternary(strings.HasPrefix(c.body, "bb.0"), c.body, "bb.0:\n"+c.body) + "\nS_ENDPGM 0"
		text := fmt.Sprintf("---\nname: f\ntracksRegLiveness: %t\nbody: |\n  %s\n...\n",
			!strings.Contains(body, "gpr0"), strings.ReplaceAll(body, "\n", "\n  ")) // physical registers would need live-in lists
		_, complaints, _ := llc.Try([]byte(text), "-x=mir", "-mtriple=amdgcn-amd-amdhsa", "-mcpu="+lo.CoalesceOrEmpty(c.processor, "gfx900"),
			"-run-pass=none", "-verify-machineinstrs", "-disable-symbolication", "-filetype=null")
		assert.Equal(t, c.rules != "" && !c.llcAccepts, bytes.Contains(complaints, []byte("Bad machine code")), "%s\n%.600s", c.name, complaints)
	}
}
