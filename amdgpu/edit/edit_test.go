package edit_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
)

func TestInsertKeepsNeighboursRight(t *testing.T) {
	const (
		load  = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec"
		move  = "$vgpr0 = V_MOV_B32_e32 0, implicit $exec"
		getPC = "$sgpr0_sgpr1 = S_GETPC_B64"
		add   = "$sgpr0 = S_ADD_U32 $sgpr0, target-flags(amdgpu-rel32-lo) @x + %d, implicit-def $scc"
		nop   = "S_NOP 0"
		vnop  = "V_NOP_e32 implicit $exec"
	)
	delay := func(first, skip, second int) string { return fmt.Sprint("S_DELAY_ALU ", first|skip<<4|second<<7) }
	for name, c := range map[string]struct {
		before []string
		index  int
		insert string
		after  []string
	}{
		"before a clause": {[]string{"S_CLAUSE 1", load, load}, 1, nop, []string{nop, "S_CLAUSE 1", load, load}},
		"after a clause":  {[]string{"S_CLAUSE 1", load, load}, 3, nop, []string{"S_CLAUSE 1", load, load, nop}},
		"splits a clause": {
			[]string{"S_CLAUSE 4", load, load, load, load, load}, 3, nop,
			[]string{"S_CLAUSE 1", load, load, nop, "S_CLAUSE 2", load, load, load},
		},
		"dissolves a clause": {[]string{"S_CLAUSE 1", load, load}, 2, nop, []string{load, nop, load}},
		"before a delay":     {[]string{move, delay(1, 0, 0), move}, 2, nop, []string{move, nop, delay(1, 0, 0), move}},
		"within a skip":      {[]string{delay(1, 1, 2), move, move}, 2, nop, []string{delay(1, 2, 2), move, nop, move}},
		"a vector instruction": {
			[]string{move, delay(1, 0, 0), move}, 2, vnop, []string{move, vnop, delay(2, 0, 0), move},
		},
		"past the longest skip": {
			[]string{delay(1, 5, 1), move, move, move, move, move, move}, 6, nop,
			[]string{delay(1, 0, 0), move, move, move, move, move, nop, move},
		},
		"within an address": {[]string{getPC, fmt.Sprintf(add, 4)}, 1, nop, []string{getPC, nop, fmt.Sprintf(add, 8)}},
		"before an address": {[]string{getPC, fmt.Sprintf(add, 4)}, 0, nop, []string{nop, getPC, fmt.Sprintf(add, 4)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := parse(t, c.before...)
			var plan edit.Plan
			plan.Insert(0, c.index, parse(t, c.insert).Blocks[0].Insts...)
			plan.Apply(f)
			assert.Equal(t, format(parse(t, c.after...)), format(f))
		})
	}
}

func parse(t *testing.T, lines ...string) *amdgpu.Function {
	f, err := mir.ParseBody(amdgputest.Target(t, "gfx1100"), strings.Join(lines, "\n"))
	require.NoError(t, err)
	return f
}

func format(f *amdgpu.Function) (lines []string) {
	for _, in := range f.Blocks[0].Insts {
		lines = append(lines, mir.Format(f, &in))
	}
	return lines
}

func Example() {
	target, err := amdgpu.ParseTarget("gfx1100")
	if err != nil {
		log.Fatal(err)
	}
	f := &amdgpu.Function{Target: target}
	f.NewBlock().Insts = []amdgpu.Inst{f.Build(op.S_DELAY_ALU, amdgpu.Imm(1)), f.Build(op.V_NOP_e32)}

	var plan edit.Plan
	plan.Insert(0, 1, f.Build(op.S_NOP, amdgpu.Imm(0)))
	plan.Apply(f)
	for _, in := range f.Blocks[0].Insts {
		fmt.Println(in.String())
	}
	// Output:
	// S_NOP 0
	// S_DELAY_ALU 1
	// V_NOP_e32
}
