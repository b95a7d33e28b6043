package rdna

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// A cure is what to put before an instruction: a wait, some v_nop, then a filler. It may be empty.
type cure struct {
	wait counter.Wait
	nops uint8
	// filler is an instruction that changes nothing: s_nop, or a move of value to itself or to null.
	filler op.Code
	value  amdgpu.Operand
}

func waitFor(c counter.Counter, value int) cure { return cure{wait: counter.For(c, value)} }

// and returns a cure that does the work of both. No instruction can need two different fillers.
func (c cure) and(other cure) cure {
	c.wait, c.nops = c.wait.And(other.wait), max(c.nops, other.nops)
	if other.filler != op.Invalid {
		c.filler, c.value = other.filler, other.value
	}
	return c
}

// curesOf merges the cures of the errors among some violations.
func curesOf(violations []violation) (merged cure) {
	for i := range violations {
		if violations[i].severity == diag.SeverityError {
			merged = merged.and(violations[i].cure)
		}
	}
	return merged
}

func (c cure) insts(f *amdgpu.Function) []amdgpu.Inst {
	insts := c.wait.Insts(f)
	for range c.nops {
		insts = append(insts, f.Build(op.V_NOP_e32))
	}
	switch {
	case c.filler == op.Invalid:
	case c.filler == op.S_NOP:
		insts = append(insts, f.Build(c.filler, amdgpu.Imm(0)))
	case c.value.IsImm():
		insts = append(insts, f.Build(c.filler, amdgpu.Null.Operand(), c.value))
	default:
		insts = append(insts, f.Build(c.filler, c.value.Value(), c.value))
	}
	return insts
}

func (c cure) assembly(t *amdgpu.Target) []string {
	lines := append(c.wait.Assembly(t), slices.Repeat([]string{"v_nop"}, int(c.nops))...)
	switch mnemonic := strings.ToLower(strings.TrimSuffix(fmt.Sprint(c.filler), "_e32")); {
	case c.filler == op.Invalid:
	case c.filler == op.S_NOP:
		lines = append(lines, mnemonic+" 0")
	case c.value.IsImm():
		lines = append(lines, fmt.Sprintf("%s null, %s", mnemonic, c.value))
	default:
		lines = append(lines, fmt.Sprintf("%s %s, %s", mnemonic, c.value, c.value))
	}
	return lines
}

func quote(lines []string) string { return "`" + strings.Join(lines, "`, `") + "`" }
