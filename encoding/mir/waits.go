package mir

import (
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// waitFields returns the fields of a wait's operand, by the names that LLVM 23's MIR gives them.
func waitFields(t *amdgpu.Target, code op.Code) map[string]amdgpu.WaitField {
	switch w, d := t.Waitcnt(), t.Depctr(); amdgpu.Describe(code).Base() {
	case op.S_WAITCNT:
		return map[string]amdgpu.WaitField{"Vmcnt": w.VM, "Expcnt": w.Exp, "Lgkmcnt": w.LGKM}
	case op.S_WAITCNT_DEPCTR:
		return map[string]amdgpu.WaitField{
			"VaVdst": d.VALUVDst, "VaSdst": d.VALUSDst, "VaSsrc": d.VALUSSrc, "HoldCnt": d.Hold,
			"VmVsrc": d.VMEMVSrc, "VaVcc": d.VALUVCC, "SaSdst": d.SALUSDst,
		}
	case op.S_WAIT_LOADCNT_DSCNT:
		memory, lds := amdgpu.PairedWaitFields()
		return map[string]amdgpu.WaitField{"Loadcnt": memory, "Dscnt": lds}
	}
	return nil
}

// wait reads an operand such as .Vmcnt_0_Lgkmcnt_3 or .AllOff.
func (r *reader) wait(code op.Code) amdgpu.Operand {
	start, fields := r.offset(), waitFields(r.f.Target, code)
	r.expect(".")
	var operand int64
	for _, field := range fields {
		operand = field.Set(operand, field.Max())
	}
	text := r.word()
	if text == "AllOff" {
		return amdgpu.Imm(operand)
	}
	for _, pair := range lo.Chunk(strings.Split(text, "_"), 2) {
		field, isKnown := fields[pair[0]]
		count, err := strconv.Atoi(pair[len(pair)-1])
		if !isKnown || err != nil || count < 0 || count > field.Max() {
			r.failAt(start, "%s has no count %.80q", code, strings.Join(pair, "_"))
		}
		operand = field.Set(operand, count)
	}
	return amdgpu.Imm(operand)
}
