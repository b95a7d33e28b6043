package lanes

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// Halves returns the two operations of a dual-issued pair, each as an instruction of its own. Both read before either writes.
func Halves(in *amdgpu.Inst) (halves [2]amdgpu.Inst, ok bool) {
	d := in.Desc()
	second := d.Index(arg.Src0Y)
	if second < len(halves) || len(in.Args) < len(d.Operands()) {
		return halves, false
	}
	for i, sources := range [...][]amdgpu.Operand{in.Args[len(halves):second], in.Args[second:len(d.Operands())]} {
		code, isRelated := d.Related(amdgpu.DualX + amdgpu.Relation(i))
		if !isRelated {
			return halves, false
		}
		if long, ok := amdgpu.Describe(code).Related(amdgpu.VOP3Form); ok && len(sources) >= len(amdgpu.Describe(code).Operands()) {
			code = long // a select that names its mask
		}
		args := append(make([]amdgpu.Operand, 0, len(amdgpu.Describe(code).Operands())), in.Args[i])
		for _, spec := range amdgpu.Describe(code).Operands()[1:] {
			// v_dual_bitop2_b32 is v_bitop3_b32 with a third source of 0.
			if len(sources) == 0 || len(sources) == 1 && spec.Name == arg.Src2 && amdgpu.Describe(code).Has(arg.BitOp3) {
				args = append(args, amdgpu.Imm(0))
				continue
			}
			args, sources = append(args, sources[0]), sources[1:]
		}
		halves[i] = amdgpu.Inst{Op: code, Args: args}
	}
	return halves, true
}
