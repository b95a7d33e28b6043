package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check"
)

// mostEncodings keeps an image instruction, which has a form for each size of its operands, to one screen.
const mostEncodings = 12

// Mnemonic describes an instruction on a target. If that is nil, it chooses a recent one that has the instruction.
func Mnemonic(mnemonic string, t *amdgpu.Target) (string, error) {
	having := targetsWith(mnemonic)
	if len(having) == 0 {
		return "", fmt.Errorf("unknown mnemonic %q%s", mnemonic, diag.Suggest(mnemonic, slices.Values(asm.Mnemonics(nil))))
	}
	processors := strings.Join(lo.Map(having, func(t *amdgpu.Target, _ int) string { return t.Processor() }), " ")
	if t == nil {
		known := lo.Reject(having, func(t *amdgpu.Target, _ int) bool { return t.Has(feature.GFX1250Insts) }) // whose rules are known
		t = lo.LastOr(known, having[0])
	}
	codes := lo.Uniq(asm.Opcodes(t, mnemonic))
	if len(codes) == 0 {
		return "", fmt.Errorf("%s has no %s; these have: %s", t.Processor(), mnemonic, processors)
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s on %v\n\nClass: %s\nProcessors: %s\n\nEncodings:\n", mnemonic, t, describeClass(t, codes[0]), processors)
	for _, code := range lo.Slice(codes, 0, mostEncodings) {
		describeEncoding(table, t, code)
	}
	if rest := len(codes) - mostEncodings; rest > 0 {
		fmt.Fprintf(table, "  and %d more\n", rest)
	}
	fmt.Fprintln(table, "\nHazards that it can take part in:")
	for _, rule := range lo.Uniq(lo.FlatMap(codes, func(code op.Code, _ int) []*diag.Rule { return check.RulesFor(t, code) })) {
		fmt.Fprintf(table, "  %s\t%s\n", rule.ID, rule.Why)
	}
	err := table.Flush()
	return text.String(), err
}

// targetsWith returns the processors that have a mnemonic, oldest first, leaving out the generic ones.
func targetsWith(mnemonic string) []*amdgpu.Target {
	return lo.FilterMap(amdgpu.Processors(), func(name string, _ int) (*amdgpu.Target, bool) {
		t, err := amdgpu.ParseTarget(name)
		return t, err == nil && !strings.HasSuffix(name, "generic") && len(asm.Opcodes(t, mnemonic)) > 0
	})
}

// A quality is a word that holds for some opcodes.
type quality struct {
	word  string
	holds bool
}

func joinQualities(qualities ...quality) string {
	return strings.Join(lo.FilterMap(qualities, func(q quality, _ int) (string, bool) { return q.word, q.holds }), ", ")
}

func describeClass(t *amdgpu.Target, code op.Code) string {
	d := amdgpu.Describe(code)
	return joinQualities(
		quality{"SALU", d.IsSALU()}, quality{"VALU", d.IsVALU() && !d.IsVMEM()}, quality{"SMEM", d.IsSMEM()},
		quality{"VMEM", d.IsVMEM()}, quality{"LDS or GDS", d.IsDS() || d.IsLDSDirect()}, quality{"export", d.IsExport()},
		quality{"transcendental", d.IsTranscendental()}, quality{"dot product", d.IsDOT()},
		quality{fmt.Sprintf("MFMA of %d passes", t.Passes(&amdgpu.Inst{Op: code})), d.IsMFMA()},
		quality{"XDL", d.IsXDL(t)}, quality{"DGEMM", d.IsDGEMM()}, quality{"WMMA", d.IsWMMA() || d.IsSWMMAC()},
		quality{"compare", d.IsCompare()}, quality{"commutable", d.IsCommutable()}, quality{"branch", d.IsBranch()},
		quality{"call", d.IsCall()}, quality{"atomic", d.IsAtomic()},
		quality{"load", d.MayLoad() && !d.IsSALU()}, quality{"store", d.MayStore() && !d.IsSALU()},
	)
}

func describeEncoding(w io.Writer, t *amdgpu.Target, code op.Code) {
	d := amdgpu.Describe(code)
	format := joinQualities(
		quality{"SOP1", d.IsSOP1()}, quality{"SOP2", d.IsSOP2()}, quality{"SOPC", d.IsSOPC()}, quality{"SOPK", d.IsSOPK()},
		quality{"SOPP", d.IsSOPP()}, quality{"VOP1", d.IsVOP1()}, quality{"VOP2", d.IsVOP2()}, quality{"VOPC", d.IsVOPC()},
		quality{"VOP3", d.IsVOP3() && !d.IsVOP3P()}, quality{"VOP3P", d.IsVOP3P()}, quality{"VOPD", d.IsVOPD()},
		quality{"SDWA", d.IsSDWA()}, quality{"DPP", d.IsDPP()}, quality{"MUBUF", d.IsMUBUF()}, quality{"MTBUF", d.IsMTBUF()},
		quality{"image", d.IsImage()}, quality{"FLAT", d.IsFLAT()}, quality{"DS", d.IsDS()},
		quality{fmt.Sprint(t.Size(&amdgpu.Inst{Op: code}), " bytes"), true},
	)
	fmt.Fprintf(w, "  %v: %s\n", code, format)
	var fields []string
	for _, spec := range d.Operands() {
		if spec.Class(t) == amdgpu.NoClass && spec.Constants == amdgpu.NoConstants {
			fields = append(fields, spec.Name.String())
		} else {
			fmt.Fprintf(w, "    %v\t%s\n", spec.Name, describeOperand(t, d, &spec))
		}
	}
	names := func(regs []amdgpu.Reg) []string {
		return lo.Map(regs, func(r amdgpu.Reg, _ int) string { return r.String() })
	}
	for _, list := range []lo.Entry[string, []string]{
		{Key: "fields", Value: fields},
		{Key: "also reads", Value: names(d.ImplicitUses(t))},
		{Key: "also writes", Value: names(d.ImplicitDefs(t))},
	} {
		if len(list.Value) > 0 {
			fmt.Fprintf(w, "    %s\t%s\n", list.Key, strings.Join(list.Value, ", "))
		}
	}
}

func describeOperand(t *amdgpu.Target, d *amdgpu.Desc, spec *amdgpu.OperandSpec) string {
	class := spec.Class(t)
	probe := &amdgpu.Function{Target: t}
	takes := func(value int64) bool {
		in := probe.Build(d.Code())
		return spec.Constants != amdgpu.NoConstants && probe.OperandFault(&in, d.Index(spec.Name), amdgpu.Imm(value)) == amdgpu.Legal
	}
	const inlineConstant, literal = 1, 0x1234
	width := fmt.Sprint(class.Bits(), "-bit ")
	return joinQualities(
		quality{"written", spec.Role == amdgpu.RoleResult},
		quality{width + "VGPR", class.Banks()&amdgpu.VGPRBank != 0},
		quality{width + "AGPR", class.Banks()&amdgpu.AGPRBank != 0},
		quality{width + "SGPR", class.Banks()&amdgpu.ScalarBank != 0},
		quality{"inline constant", spec.Constants != amdgpu.LiteralOnlyConstants && takes(inlineConstant)},
		quality{"literal", takes(lo.Ternary[int64](spec.Type == amdgpu.Float64, literal<<32, literal))},
		quality{"the same register as the result", spec.TiedTo() >= 0},
	)
}
