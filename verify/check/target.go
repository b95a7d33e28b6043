package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
)

var targetRule = diag.Rule{
	ID:      "verify/target",
	Why:     "Code with many instructions that only other processors have is probably for one of those, whose hazards are different.",
	Targets: "all", Source: ownSource,
	Example: diag.Example{
		Processor: "gfx900",
		Bad:       "v_pk_add_f32 v[0:1], v[2:3], v[4:5]\nv_pk_mul_f32 v[0:1], v[2:3], v[4:5]\nv_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]",
	},
}

const (
	// doubtful is as many foreign instructions as are more likely one wrong flag than so many slips.
	doubtful = 3
	// surelyWrong is as many as make the hazards of this target not worth reading.
	surelyWrong = 10
)

// doubtTarget says so if a text is probably for another processor than it was checked for.
func (c *checker) doubtTarget(unit *encoding.Unit, o *outcome) {
	isForeign := func(f Finding) bool { return f.Rule.ID == "verify/opcode" || f.Rule.ID == "verify/asm-mnemonic" }
	foreign := lo.CountBy(o.findings, isForeign)
	if foreign < doubtful || c.disabled[targetRule.ID] {
		return
	}
	first, _ := lo.Find(o.findings, isForeign)
	fitting := fittingProcessors(unit)
	if own, _, _ := strings.Cut(first.Target, ":"); len(fitting) == 0 || slices.Contains(fitting, own) {
		return
	}
	const mostNamed = 6
	doubt := Finding{
		Rule: &targetRule, Severity: diag.SeverityError, Function: first.Function, Target: first.Target, At: Label{Location: first.At.Location},
		Message: fmt.Sprintf("the target is probably wrong: %s lacks %d instructions of this file", first.Target, foreign),
		Cure: "check --mcpu; these have them all: " + strings.Join(lo.Slice(fitting, 0, mostNamed), ", ") +
			lo.Ternary(len(fitting) > mostNamed, " and more", ""),
	}
	if foreign >= surelyWrong {
		kept, withheld := lo.FilterReject(o.findings, func(f Finding, _ int) bool { return strings.HasPrefix(f.Rule.ID, "verify/") })
		for _, f := range withheld {
			o.count(f.Severity, -1)
		}
		o.findings, o.Suppressed = kept, o.Suppressed+len(withheld)
		doubt.Message += ", so only illegal instructions are reported"
	}
	o.findings = slices.Insert(o.findings, 0, doubt)
	o.Errors++
}

// fittingProcessors returns those that have every instruction of a text, as it is spelt.
func fittingProcessors(unit *encoding.Unit) []string {
	mnemonics, codes := map[string]bool{}, map[op.Code]bool{}
	for index := range unit.NumFunctions() {
		f, _ := unit.Function(index, nil) // those of a text are ready
		for _, b := range f.Blocks {
			for _, in := range b.Insts {
				if f.IsMIR {
					codes[in.Op] = true
				} else if word := mnemonic(unit.Locator.Locate(in.Pos), ""); word != "" && in.Op != op.Invalid {
					mnemonics[word] = true
				}
			}
		}
	}
	return lo.Filter(amdgpu.Processors(), func(name string, _ int) bool {
		t, err := amdgpu.ParseTarget(name)
		return err == nil && !strings.HasSuffix(name, "generic") && lo.EveryBy(lo.Keys(codes), t.Supports) &&
			lo.EveryBy(lo.Keys(mnemonics), func(word string) bool { return len(asm.Opcodes(t, word)) > 0 })
	})
}
