package waitstate

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// rulesFor returns the rules in which an opcode, with some operands, can be the producer or the consumer.
func rulesFor(t *amdgpu.Target, code op.Code) []*diag.Rule {
	book := rulebookFor(t, diag.Strict)
	var s step
	var fits match
	for _, in := range specimens(t, code) {
		s.decode(book, t, &in, classify(t, &in), match{book.all, book.all})
		for _, a := range s.accesses {
			fits = fits.or(a.match)
		}
	}
	var found []*diag.Rule
	for i, r := range book.rows {
		if own := fits.and(match{oneRow(i), oneRow(i)}); !own.starts.isEmpty() && r.producer.admits(code) || !own.ends.isEmpty() && r.consumer.admits(code) {
			found = append(found, r.rule.public)
		}
	}
	if s.class&clauseKinds(t) != 0 {
		found = append(found, rules().clauseOverlap.public, rules().clauseStore.public)
	}
	if code == op.S_NOP {
		found = append(found, rules().surplus)
	}
	return lo.Uniq(found)
}

// specimens returns instructions of an opcode that between them have each kind of register in each operand,
// and each control both clear and set.
func specimens(t *amdgpu.Target, code op.Code) (all []amdgpu.Inst) {
	const wholeMode = modeRegister | 31<<11
	firsts := []amdgpu.Reg{
		amdgpu.VGPR(0, 1), amdgpu.AGPR(0, 1), amdgpu.SGPR(0, 1), amdgpu.VCC, amdgpu.EXEC, amdgpu.M0, amdgpu.SrcVCCZ,
	}
	for _, first := range firsts {
		for _, control := range []int64{0, -1} {
			in := amdgpu.Inst{Op: code}
			for _, spec := range amdgpu.Describe(code).Operands() {
				class := spec.Class(t)
				fits := func(r amdgpu.Reg) bool { return class.Contains(r.Resize(max(class.Bits()/32, 1))) }
				o := amdgpu.Imm(lo.Ternary(spec.Name == arg.SImm16, wholeMode, control))
				if r, ok := lo.Find(slices.Concat([]amdgpu.Reg{first}, firsts), fits); ok && (spec.Name != arg.SOffset || control != 0) {
					o = r.Resize(max(class.Bits()/32, 1)).Operand()
				}
				o.Mods = amdgpu.Modifiers(control)
				in.Args = append(in.Args, o)
			}
			all = append(all, in)
		}
	}
	return all
}
