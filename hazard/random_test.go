package hazard_test

import (
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify"
)

// themes group the opcodes, so that the rare ones with rules of their own come up as often as the common ones.
// An opcode belongs to the first that it matches.
var themes = []string{
	`^V_MFMA_F64`, `^V_MFMA_F32_\w+F32_`, `^V_MFMA_\w+_4X4X`, `^V_MFMA_\w+F8F6F4`, `^V_SMFMAC`, `^V_MFMA`, `^V_DOT`,
	`^V_ACCVGPR_READ`, `^V_ACCVGPR`, `^V_(READ|READFIRST|WRITE)LANE`, `^V_PERMLANE`, `^V_CMPX`, `^V_CMP`,
	`^V_(DIV_FMAS|DIV_SCALE|CNDMASK|ADDC|SUBB)`, `^V_FMAC?_F64`, `^V_(EXP|LOG|RCP|RSQ|SQRT|SIN|COS)_`, `^V_INTERP`,
	`^V_CVT_\w*(FP4|FP8|BF8)`, `^V_(PK_|\w+_MIX)`, `^V_\w+_sdwa`, `^V_\w+_dpp`, `^V_\w+16_\w*e64`, `^V_`,
	`^S_[GS]ETREG`, `^S_(RFE_B64|SENDMSG|TTRACE|MOVREL|DENORM|SETVSKIP|NOP)`, `^S_(MOV|AND)_`,
	`^S_\w*(LOAD|STORE|ATOMIC|MEMTIME|DCACHE)`, `^(BUFFER|GLOBAL|SCRATCH)_\w*LDS`, `^(BUFFER|FLAT|GLOBAL)_\w+X[34]`,
	`^(T?BUFFER|FLAT|GLOBAL|SCRATCH)_`, `^IMAGE_`, `^DS_(GWS|\w+ADDTID)`, `^DS_`, `^EXP`,
}

// A generator makes random legal instructions of any opcode, on so few registers that they often meet.
type generator struct {
	*rand.Rand
	target  *amdgpu.Target
	themes  [][]op.Code
	choices map[amdgpu.RegClass][]amdgpu.Reg
}

func newGenerator(t *amdgpu.Target, seed uint64) *generator {
	patterns := lo.Map(themes, func(theme string, _ int) *regexp.Regexp { return regexp.MustCompile(theme) })
	groups := make([][]op.Code, len(themes))
	// llc wants more of the first three than their descriptors say, crashes on the fourth, and never emits the last.
	unfit := regexp.MustCompile(`^V_MOVREL|VBUFFER|TR_B6|^DS_B?PERMUTE\w+_agpr|_vi$`)
	for code := range op.All() {
		if !t.Encodes(code) || amdgpu.Describe(code).IsTerminator() || unfit.MatchString(code.String()) {
			continue
		}
		if i := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(code.String()) }); i >= 0 {
			groups[i] = append(groups[i], code)
		}
	}
	groups = slices.DeleteFunc(groups, func(codes []op.Code) bool { return len(codes) == 0 })
	return &generator{rand.New(rand.NewPCG(seed, 0)), t, groups, map[amdgpu.RegClass][]amdgpu.Reg{}}
}

func pick[T any](g *generator, among []T) T { return among[g.IntN(len(among))] }

// program returns a function of so many blocks, which branch anywhere. It draws on a few themes only.
func (g *generator) program(blocks, longestBlock int) *amdgpu.Function {
	f := &amdgpu.Function{Name: "k", Target: g.target, Kind: amdgpu.Kernel}
	themes := lo.Times(2+g.IntN(5), func(int) []op.Code { return pick(g, g.themes) })
	for i := range blocks {
		b := f.NewBlock()
		for range g.IntN(longestBlock + 1) {
			b.Insts = append(b.Insts, g.legalInst(f, pick(g, themes))...)
		}
		branches := pick(g, [][]op.Code{nil, {op.S_CBRANCH_SCC0}, {op.S_CBRANCH_SCC0}, {op.S_BRANCH}, {op.S_CBRANCH_SCC0, op.S_BRANCH}})
		if i == blocks-1 {
			b.Insts, branches = append(b.Insts, f.Build(op.S_ENDPGM)), nil
		}
		for _, branch := range branches {
			b.Insts = append(b.Insts, f.Build(branch, amdgpu.BlockID(g.IntN(blocks)).Operand()))
		}
	}
	return f
}

// legalInst returns one instruction, or none if a few tries give no legal one.
func (g *generator) legalInst(f *amdgpu.Function, codes []op.Code) []amdgpu.Inst {
	alone := &amdgpu.Function{Target: g.target}
	b := alone.NewBlock()
	for range 8 {
		if b.Insts = []amdgpu.Inst{g.inst(f, pick(g, codes))}; len(verify.Check(alone)) == 0 {
			return b.Insts
		}
	}
	return nil
}

func (g *generator) inst(f *amdgpu.Function, code op.Code) amdgpu.Inst {
	d := amdgpu.Describe(code)
	args := make([]amdgpu.Operand, len(d.Operands()))
	for i, spec := range d.Operands() {
		regs := g.registers(spec.Class(g.target))
		switch {
		case spec.TiedTo() >= 0:
			args[i] = args[spec.TiedTo()].Value()
		case spec.Name == arg.Src2 && d.IsMFMA() && g.IntN(2) == 0:
			args[i] = args[0]
		case len(regs) > 0 && (spec.Name != arg.SOffset || !d.IsBuffer() || g.IntN(2) == 0):
			args[i] = pick(g, regs).Operand()
		default:
			args[i] = amdgpu.Imm(g.control(code, &spec))
		}
		if spec.HasModifiers && (d.IsVOP3P() || d.HasVOP3OpSel()) {
			args[i].Mods = pick(g, []amdgpu.Modifiers{0, amdgpu.SelectHigh, amdgpu.SelectHighForHigh})
		}
	}
	return f.NewInst(code, args...)
}

func (g *generator) control(code op.Code, spec *amdgpu.OperandSpec) int64 {
	switch spec.Name {
	case arg.SImm16, arg.CBSZ, arg.BLGP, arg.Offset:
		return g.Int64N(4)
	case arg.GDS:
		return lo.Ternary[int64](amdgpu.Describe(code).IsDS(), g.Int64N(2), 0)
	case arg.DPPControl:
		return pick(g, []int64{0x111, 0x150})
	case arg.DMask:
		return pick(g, []int64{1, 3, 7, 15})
	case arg.DstSel:
		return 4 + g.Int64N(3)
	}
	return spec.Default()
}

func (g *generator) registers(class amdgpu.RegClass) []amdgpu.Reg {
	if regs, known := g.choices[class]; known || class == amdgpu.NoClass {
		return regs
	}
	dwords := (class.Bits() + 31) / 32
	regs := []amdgpu.Reg{amdgpu.VCC, amdgpu.VCCLo, amdgpu.VCCHi, amdgpu.EXEC, amdgpu.EXECLo, amdgpu.M0}
	if !g.target.Has(feature.MAIInsts) { // llc applies no matrix rule to an instruction that reads it
		regs = append(regs, amdgpu.LDSDirect)
	}
	for _, first := range []int{0, 0, 1, 2, 4, 4, 16} {
		regs = append(regs, amdgpu.SGPR(first%8, dwords), amdgpu.VGPR(first, dwords), amdgpu.AGPR(first, dwords))
	}
	g.choices[class] = slices.DeleteFunc(regs, func(r amdgpu.Reg) bool { return !class.Contains(r) || !g.target.HasReg(r) })
	return g.choices[class]
}
