package syntax

import (
	"fmt"
	"math"
	"strconv"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// A Printer spells instructions for a target.
type Printer struct {
	Target *amdgpu.Target
	// Reference spells an operand that is neither a register nor a constant.
	Reference func(amdgpu.Operand) string
	// AsDisassembler follows LLVM's disassembler also where its text would be assembled to other bytes.
	AsDisassembler bool
}

// Append appends an instruction as LLVM spells it. It fails for an opcode that no assembler has.
func (p Printer) Append(text []byte, in *amdgpu.Inst) ([]byte, bool) {
	f, d := printedForm(p.Target, in.Op), in.Desc()
	if f == nil || len(in.Args) < len(d.Operands()) {
		return text, false
	}
	text = append(append(text, f.mnemonic()...), f.suffix.suffix()...)
	items := f.items()
	for i := range items {
		switch it := &items[i]; {
		case it.style.isModifier():
			text = p.appendModifier(text, it, in)
		case it.optional && in.Args[it.operand] == amdgpu.Imm(0):
		case it.afterComma:
			text = p.appendOperand(append(text, ", "...), it, in)
		default:
			text = p.appendOperand(append(text, ' '), it, in)
		}
	}
	return text, true
}

func (p Printer) appendOperand(text []byte, it *item, in *amdgpu.Inst) []byte {
	if it.style == fixedStyle {
		return append(text, it.keyword()...)
	}
	o, spec := in.Args[it.operand], &in.Desc().Operands()[it.operand]
	switch {
	case it.style == listStyle:
		for i, address := range in.Args[it.operand:][:it.count] {
			text = p.appendValue(append(text, [...]string{"[", ", "}[min(i, 1)]...), address, spec)
		}
		return append(text, ']')
	case it.style == exportSourceStyle:
		return p.appendValue(text, exported(in, int(it.operand)), spec)
	case it.style == valueStyle || !o.IsImm() || spec.Type == amdgpu.Float64:
		return p.appendModified(text, o, o.Mods&it.mods, spec)
	case it.style == attributeStyle:
		return fmt.Appendf(text, "attr%d.%c", o.Imm(), channelNames[in.Args[it.operand+1].Imm()&(numChannels-1)])
	}
	return p.appendNumber(text, it.style, o.Imm(), spec)
}

// exported returns what an export shows in the place of one of its sources.
func exported(in *amdgpu.Inst, position int) amdgpu.Operand {
	first := in.Desc().Index(arg.Src0)
	switch channel := position - first; {
	case in.Arg(arg.Enable).Imm()>>channel&1 == 0:
		return amdgpu.NoReg.Operand()
	case in.Arg(arg.Compressed).Imm() != 0:
		return in.Args[first+channel/2]
	}
	return in.Args[position]
}

func (p Printer) appendNumber(text []byte, s style, n int64, spec *amdgpu.OperandSpec) []byte {
	const minSmall, maxSmall = -16, 64
	unsigned := n
	switch {
	case n >= math.MinInt16 && n < 0 && (spec.Name == arg.SImm16 || spec.Type == amdgpu.Int16):
		unsigned = int64(uint16(n))
	case n >= math.MinInt32 && n < 0 && spec.Name != arg.Offset:
		unsigned = int64(uint32(n))
	}
	switch s {
	case exportTargetStyle:
		return appendExportTarget(text, n)
	case parameterStyle:
		return appendChoice(text, "p", []string{"10", "20", "0"}, n)
	case hardwareRegisterStyle:
		return appendHardwareRegister(text, p.Target, n)
	case messageStyle:
		return appendMessage(text, p.Target, unsigned)
	case waitcntStyle, depctrStyle:
		return appendCounters(text, p.Target, s, n)
	case delayStyle:
		return appendDelay(text, unsigned)
	case indexModeStyle:
		return appendIndexMode(text, n)
	case decimalStyle:
		return strconv.AppendInt(text, unsigned, 10)
	}
	if s == smallStyle && n >= minSmall && n <= maxSmall {
		return strconv.AppendInt(text, n, 10)
	}
	return appendSignedHex(text, unsigned)
}

func (p Printer) appendModified(text []byte, o amdgpu.Operand, mods amdgpu.Modifiers, spec *amdgpu.OperandSpec) []byte {
	var before, after string
	switch {
	case mods&amdgpu.SignExtend != 0:
		before, after = "sext(", ")"
	case mods == amdgpu.Neg|amdgpu.Abs:
		before, after = "-|", "|"
	case mods == amdgpu.Abs:
		before, after = "|", "|"
	case mods == amdgpu.Neg && o.IsReg():
		before = "-"
	case mods == amdgpu.Neg:
		before, after = "neg(", ")" // -1 would be another constant
	}
	return append(p.appendValue(append(text, before...), o, spec), after...)
}

func (p Printer) appendValue(text []byte, o amdgpu.Operand, spec *amdgpu.OperandSpec) []byte {
	switch o.Kind {
	case amdgpu.KindImm:
		if code, isInline := p.Target.InlineCode(o.Imm(), spec.Type); p.AsDisassembler && isInline && code >= firstFloatCode && spec.Type == amdgpu.Int16 {
			half, _ := p.Target.InlineValue(code, amdgpu.Float16)
			return appendHex(text, uint64(half))
		}
		return appendConstant(text, p.Target, o, spec)
	case amdgpu.KindBlock, amdgpu.KindSymbol, amdgpu.KindOpaque:
		return append(text, p.Reference(o)...)
	}
	if o.Reg() == amdgpu.FlatScratchBase { // it goes by its low half at either width
		o = amdgpu.FlatScratchBaseLo.Operand()
	}
	if encoded := p.Target.EncodedReg(o.Reg()); encoded != o.Reg() {
		return fmt.Appendf(text, "%s /*%s*/", encoded, o)
	}
	return append(text, o.String()...)
}

// appendModifier appends a modifier with a space before it, unless it is left out.
func (p Printer) appendModifier(text []byte, it *item, in *amdgpu.Inst) []byte {
	d := in.Desc()
	value := modifierValue(it, in)
	if it.optional && value == defaultOf(it, d) || it.style == arrayStyle && value == defaultOf(it, d)&(1<<it.count-1) {
		return text
	}
	switch it.style {
	case cachePolicyStyle:
		return appendCachePolicy(text, p.Target, d, value)
	case outputModifierStyle:
		return appendChoice(append(text, ' '), "", outputModifiers(), value)
	case dppControlStyle:
		return appendDPPControl(append(text, ' '), p.Target, value)
	case flagStyle, requiredFlagStyle:
		return append(append(text, ' '), it.keyword()...)
	}
	return p.appendNamed(append(append(append(text, ' '), it.keyword()...), ':'), it, value)
}

func modifierValue(it *item, in *amdgpu.Inst) (value int64) {
	d := in.Desc()
	switch {
	case it.style == arrayStyle:
		for i, e := range it.elements {
			if e.get(in.Args, d) {
				value |= 1 << i
			}
		}
	case it.operand >= 0:
		value = in.Args[it.operand].Imm()
		if it.keyword() == "fi" && (value == dpp8WithoutFI || value == dpp8WithFI) {
			value -= dpp8WithoutFI
		}
	}
	return value
}

func (p Printer) appendNamed(text []byte, it *item, value int64) []byte {
	const maxDecimalBits, numSources = 10, 3
	switch it.style {
	case arrayStyle:
		return appendArray(text, value, 1, int(it.count))
	case namedArrayStyle:
		return appendArray(text, value, 1, numSources)
	case dpp8Style:
		return appendArray(text, value, laneBits(dpp8Lanes), dpp8Lanes)
	case namedChoiceStyle:
		prefix, names := choices(it.keyword())
		return appendChoice(text, prefix, names, value)
	case bufferFormatStyle:
		return appendFormat(text, p.Target, value)
	case swizzleStyle:
		if p.AsDisassembler && value >= fftMode && p.Target.Generation() >= 9 {
			value &= fftMode | swizzleMask
		}
		return appendSwizzle(text, p.Target, value)
	}
	if it.style == namedHexStyle || it.style == namedBitsStyle && value > maxDecimalBits {
		return appendSignedHex(text, value)
	}
	return strconv.AppendInt(text, value, 10)
}
