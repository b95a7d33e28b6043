package mir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Format returns an instruction as llc reads it, with any implicit operands of its descriptor that Args lacks.
func Format(f *amdgpu.Function, in *amdgpu.Inst) string {
	p := printer{f: f}
	p.inst(in)
	return string(p.out)
}

// A printer spells the parts of one function.
type printer struct {
	f          *amdgpu.Function
	out        []byte
	virtuals   []virtual // as the source spelled them
	standalone bool      // there is no LLVM IR to refer to

	operands []placed // reused for each instruction
}

// A placed operand is one of LLVM's, with its position in Args, or -1 if it has none there.
type placed struct {
	amdgpu.Operand
	index int
}

func (p *printer) print(texts ...string) {
	for _, text := range texts {
		p.out = append(p.out, text...)
	}
}

func (p *printer) number(prefix string, value int64) {
	p.out = strconv.AppendInt(append(p.out, prefix...), value, 10)
}

func (p *printer) nonZero(prefix string, value int64) {
	if value != 0 {
		p.number(prefix, value)
	}
}

func (p *printer) displacement(offset int64) {
	if offset < 0 {
		p.number(" - ", -offset)
	} else {
		p.nonZero(" + ", offset)
	}
}

func (p *printer) inst(in *amdgpu.Inst) {
	var extra amdgpu.Extra
	if in.Extra != nil {
		extra = *in.Extra
	}
	p.unfold(in)
	results := 0
	for ; results < len(p.operands) && isResult(p.operands[results].Operand); results++ {
		if results > 0 {
			p.print(", ")
		}
		p.register(p.operands[results].Operand)
	}
	if results > 0 {
		p.print(" = ")
	}
	if extra.Prefix != "" {
		p.print(extra.Prefix, " ")
	}
	p.print(in.Op.String())
	separator := " "
	for _, o := range p.operands[results:] {
		p.print(separator)
		p.operand(in.Op, o.Operand)
		p.tie(o, extra.Ties)
		separator = ", "
	}
	if extra.Suffix != "" && !p.standalone {
		p.print(separator, extra.Suffix)
	}
	separator = " :: "
	for _, m := range extra.Memory {
		p.print(separator)
		p.memOperand(m)
		separator = ", "
	}
}

func isResult(o amdgpu.Operand) bool {
	return o.IsReg() && o.Flags&(amdgpu.Def|amdgpu.Implicit) == amdgpu.Def
}

// unfold lists the instruction's operands as LLVM has them.
func (p *printer) unfold(in *amdgpu.Inst) {
	d := in.Desc()
	specs := d.Operands()
	p.operands = p.operands[:0]
	for i, o := range in.Args {
		if i < len(specs) && !o.Is(amdgpu.Implicit) {
			if specs[i].HasModifiers {
				p.operands = append(p.operands, placed{amdgpu.Imm(int64(o.Mods)), -1})
			}
			if specs[i].EarlyClobber {
				o.Flags |= amdgpu.EarlyClobber
			}
		}
		p.operands = append(p.operands, placed{o, i})
	}
	if !d.IsCall() || in.Pos == 0 { // llc lets a call do without
		p.completeImplicit(d)
	}
}

// completeImplicit adds the implicit operands that are missing, in the descriptor's order, on which LLVM's passes rely.
func (p *printer) completeImplicit(d *amdgpu.Desc) {
	first := len(p.operands)
	for first > 0 && p.operands[first-1].Is(amdgpu.Implicit) {
		first--
	}
	next := first
	for _, def := range [...]amdgpu.OperandFlags{amdgpu.Def, 0} {
		for _, reg := range declaredImplicit(d, def) {
			i := p.implicitIndex(first, reg, def)
			if i < 0 {
				i = next
				p.operands = slices.Insert(p.operands, i, placed{reg.Operand().With(amdgpu.Implicit | def), -1})
			}
			p.operands[i].Operand = reg.Operand().With(p.operands[i].Flags)
			next = i + 1
		}
	}
}

// implicitIndex finds an implicit operand, which in wave32 may be the low half of a lane mask.
func (p *printer) implicitIndex(first int, reg amdgpu.Reg, def amdgpu.OperandFlags) int {
	narrow := reg
	if reg == amdgpu.VCC || reg == amdgpu.EXEC {
		narrow = reg.Slice(0, p.f.Target.WaveSize()/32)
	}
	for _, wanted := range [...]amdgpu.Reg{reg, narrow} {
		for i := first; i < len(p.operands); i++ {
			if o := p.operands[i]; o.Reg() == wanted && o.Flags&amdgpu.Def == def {
				return i
			}
		}
	}
	return -1
}

func (p *printer) tie(use placed, ties []amdgpu.Tie) {
	for _, tie := range ties {
		if tie.Use != use.index || !use.IsReg() {
			continue
		}
		if def := slices.IndexFunc(p.operands, func(o placed) bool { return o.index == tie.Def && o.Is(amdgpu.Def) }); def >= 0 {
			p.number("(tied-def ", int64(def))
			p.print(")")
		}
	}
}

func (p *printer) operand(code op.Code, o amdgpu.Operand) {
	switch o.Kind {
	case amdgpu.KindReg, amdgpu.KindNone:
		if isResult(o) {
			p.print("def ")
		}
		p.register(o)
	case amdgpu.KindImm:
		if code == op.S_DELAY_ALU && o.Imm() >= 0 && o.Imm() < delayLimit {
			p.delay(int(o.Imm()))
		} else {
			p.number("", o.Imm())
		}
	case amdgpu.KindBlock:
		p.number("%bb.", int64(o.Block()))
	case amdgpu.KindSubReg:
		p.print("%subreg.", o.Sub.String())
	case amdgpu.KindStackSlot:
		p.stackSlot(o.StackSlot())
	case amdgpu.KindSymbol:
		p.symbol(p.f.Symbol(o))
	case amdgpu.KindOpaque:
		p.print(p.f.Symbol(o).Name)
	}
}

func (p *printer) register(o amdgpu.Operand) {
	switch o.Flags & (amdgpu.Implicit | amdgpu.Def) {
	case amdgpu.Implicit:
		p.print("implicit ")
	case amdgpu.Implicit | amdgpu.Def:
		p.print("implicit-def ")
	}
	for i := range registerFlags {
		if o.Is(registerFlags[i].flag) {
			p.print(registerFlags[i].word, " ")
		}
	}
	if o.Reg().IsVirtual() {
		p.virtual(o)
	} else {
		p.print(o.Reg().MIRName())
	}
}

func (p *printer) virtual(o amdgpu.Operand) {
	var spelled spelling
	number := o.Reg().Number()
	if number < len(p.virtuals) && p.virtuals[number].spelling != nil {
		spelled = *p.virtuals[number].spelling
	}
	if spelled.name != "" {
		p.print("%", spelled.name)
	} else {
		p.number("%", int64(number))
	}
	if o.Sub != amdgpu.Whole {
		p.print(".", o.Sub.String())
	}
	// A register that is only read as undef has no other place for its class.
	if class := p.f.Class(o.Reg()); class != amdgpu.NoClass && o.Is(amdgpu.Def|amdgpu.Undef) {
		p.print(":", class.String())
	}
	if spelled.lowLevelType != "" {
		p.print("(", spelled.lowLevelType, ")")
	}
}

func (p *printer) stackSlot(slot amdgpu.StackSlot) {
	if slot.IsFixed() {
		p.number("%fixed-stack.", stackID(slot))
	} else {
		p.number("%stack.", stackID(slot))
	}
}

// stackID returns the number that a slot has in its list.
func stackID(slot amdgpu.StackSlot) int64 { return int64(max(slot, -1-slot)) }

func (p *printer) symbol(s amdgpu.Symbol) {
	if s.Relocation != amdgpu.NoRelocation && int(s.Relocation) < len(relocationNames) {
		p.print("target-flags(", relocationNames[s.Relocation], ") ")
	}
	if isGlobal(s.Name) {
		p.print(globalName(s.Name))
	} else {
		p.print(s.Name)
	}
	p.displacement(s.Offset)
}

func isGlobal(symbol string) bool {
	return strings.HasPrefix(symbol, `"`) || !strings.ContainsAny(symbol, "&%<(")
}

// globalName spells a function or a variable as LLVM IR does.
func globalName(name string) string {
	needsQuotes := func(c rune) bool { return c > 'z' || c != '.' && !isWordByte(byte(c)) }
	if strings.HasPrefix(name, `"`) || !strings.ContainsFunc(name, needsQuotes) {
		return "@" + name
	}
	return `@"` + name + `"`
}
