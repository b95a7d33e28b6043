package mir

import (
	"math"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// registerFlags is in the order in which llc prints them, after "implicit" or "def".
var registerFlags = [...]struct {
	word string
	flag amdgpu.OperandFlags
}{
	{"internal", amdgpu.Internal}, {"dead", amdgpu.Dead}, {"killed", amdgpu.Killed}, {"undef", amdgpu.Undef},
	{"early-clobber", amdgpu.EarlyClobber}, {"renamable", amdgpu.Renamable},
}

var relocationNames = [...]string{
	amdgpu.GOTPCRel: "amdgpu-gotprel", amdgpu.GOTPCRel32Lo: "amdgpu-gotprel32-lo",
	amdgpu.GOTPCRel32Hi: "amdgpu-gotprel32-hi", amdgpu.GOTPCRel64: "amdgpu-gotprel64",
	amdgpu.Rel32Lo: "amdgpu-rel32-lo", amdgpu.Rel32Hi: "amdgpu-rel32-hi", amdgpu.Rel64: "amdgpu-rel64",
	amdgpu.Abs32Lo: "amdgpu-abs32-lo", amdgpu.Abs32Hi: "amdgpu-abs32-hi", amdgpu.Abs64: "amdgpu-abs64",
}

func registerFlag(word string) amdgpu.OperandFlags {
	switch word {
	case "implicit":
		return amdgpu.Implicit
	case "implicit-def":
		return amdgpu.Implicit | amdgpu.Def
	case "def":
		return amdgpu.Def
	case "debug-use":
		return amdgpu.DebugUse
	}
	for i := range registerFlags {
		if registerFlags[i].word == word {
			return registerFlags[i].flag
		}
	}
	return 0
}

func isDebug(code op.Code) bool {
	return code == op.DBG_VALUE || code == op.DBG_VALUE_LIST || code == op.DBG_PHI || code == op.DBG_INSTR_REF ||
		code == op.DBG_LABEL
}

func (r *reader) atRegister() bool {
	c := r.peek()
	return c == '%' || c == '$' || c >= '_' && (r.peekWord() == "_" || registerFlag(r.peekWord()) != 0)
}

func (r *reader) operand(code op.Code, extra *amdgpu.Extra) amdgpu.Operand {
	switch c := r.peek(); {
	case isDigit(c) || c == '-':
		return r.constant(code)
	case c == '%' && len(r.rest) > 1 && !isDigit(r.rest[1]):
		if o, ok := r.reference(); ok {
			return o
		}
	case !r.atRegister():
		return r.otherOperand(code)
	}
	o := r.register(extra)
	if isDebug(code) {
		o.Flags |= amdgpu.DebugUse
	}
	return o
}

// constant reads an integer, which stands for a sub-register index where the opcode takes one.
func (r *reader) constant(code op.Code) amdgpu.Operand {
	value := r.integer()
	if code == op.REG_SEQUENCE || (code == op.INSERT_SUBREG || code == op.SUBREG_TO_REG) && len(r.operands) == 3 {
		if part, ok := amdgpu.NumberedSubReg(value); ok {
			return part.Operand()
		}
	}
	return amdgpu.Imm(value)
}

// reference reads an operand that starts with a percent sign, unless it is a register.
func (r *reader) reference() (amdgpu.Operand, bool) {
	switch {
	case r.at("%bb."):
		return r.blockReference().Operand(), true
	case r.accept("%subreg."):
		return r.subReg().Operand(), true
	case r.at("%stack."), r.at("%fixed-stack."):
		return r.stackSlot().Operand(), true
	case r.at("%const."), r.at("%jump-table."):
		return r.symbol(), true
	}
	return amdgpu.Operand{}, false
}

func (r *reader) otherOperand(code op.Code) amdgpu.Operand {
	switch c, word := r.peek(), r.peekWord(); {
	case code == op.S_DELAY_ALU && c == '.':
		return r.delay()
	case c == '.' && amdgpu.Describe(code).IsWait():
		return r.wait(code)
	case c >= 'a' && amdgpu.Describe(code).IsInlineAsm() && word != "target-flags" && word != "blockaddress":
		return r.f.NewOpaque(r.balanced(",{")) // LLVM 23 has words for the flags, such as regdef:VGPR_32
	case code == op.CFI_INSTRUCTION:
		text, _, _ := strings.Cut(r.rest, ", debug-location")
		return r.f.NewOpaque(r.take(len(text)))
	case c == '@', c == '&' && !amdgpu.Describe(code).IsInlineAsm(), c == '<',
		word == "target-flags", word == "blockaddress", word == "target-index":
		return r.symbol()
	case c == '&', c == '!', isOpaqueWord(word):
		return r.f.NewOpaque(r.balanced(",:{"))
	}
	r.expected("an operand")
	return amdgpu.Operand{}
}

// isOpaqueWord reports whether a word starts a register mask, a typed constant or some other rare operand.
func isOpaqueWord(word string) bool {
	switch word {
	case "CustomRegMask", "liveout", "intrinsic", "intpred", "floatpred", "shufflemask", "dbg-instr-ref", "lanemask",
		"half", "bfloat", "float", "double", "distinct":
		return true
	}
	isInteger := len(word) > 1 && word[0] == 'i' && isDigit(word[1])
	return isInteger || strings.HasPrefix(word, "csr_") || strings.HasPrefix(word, "amdgpu_")
}

// symbol reads an address. A global is named without its "@", and anything else as MIR spells it.
func (r *reader) symbol() amdgpu.Operand {
	var s amdgpu.Symbol
	start, known := r.offset(), true
	if r.accept("target-flags") {
		index := slices.Index(relocationNames[:], r.enclosed())
		s.Relocation, known = amdgpu.Relocation(max(index, 0)), index > 0
	}
	switch {
	case known && r.at("@"):
		s.Name, s.Offset = strings.TrimPrefix(r.name(), "@"), r.displacement()
	case known && (r.at("&") || r.at("%")):
		s.Name, s.Offset = r.name(), r.displacement()
	default:
		r.balanced(",:{")
		s = amdgpu.Symbol{Name: r.since(start)}
	}
	if s.Name == "" {
		r.expected("the name of a symbol")
	}
	return r.f.NewSymbol(s)
}

func (r *reader) stackSlot() amdgpu.StackSlot {
	start := r.offset()
	var slot amdgpu.StackSlot
	if r.at("%stack.") {
		slot = amdgpu.StackSlot(r.numbered("%stack.", math.MaxInt32))
	} else {
		slot = fixedSlot(r.numbered("%fixed-stack.", math.MaxInt32))
	}
	if _, declared := r.f.Stack[slot]; !declared && !r.standalone {
		r.failAt(start, "the function declares no stack object %s", r.since(start))
	}
	return slot
}

func (r *reader) subReg() amdgpu.SubReg {
	start := r.offset()
	part, ok := amdgpu.LookupSubReg(r.word())
	if !ok {
		r.failAt(start, "unknown sub-register index %.40q", r.since(start))
	}
	return part
}

func (r *reader) physical() amdgpu.Reg {
	reg, ok := amdgpu.LookupMIRReg(r.peekWord())
	if !ok {
		r.expected("a register of LLVM 22")
	}
	r.word()
	return reg
}

// register reads something like "undef %5.sub1:vreg_64(s64)", which will be the next of r.operands.
func (r *reader) register(extra *amdgpu.Extra) amdgpu.Operand {
	var flags amdgpu.OperandFlags
	for r.peek() >= 'a' {
		word := r.peekWord()
		flag := registerFlag(word)
		if flag == 0 {
			break
		}
		flags |= flag
		r.advance(len(word))
	}
	o := amdgpu.NoReg.Operand()
	switch {
	case r.acceptByte('%'):
		o = r.virtualOperand()
	case !r.acceptByte('_'):
		o = r.physical().Operand()
	}
	for r.at("(") {
		if r.accept("(tied-def") {
			extra.Ties = append(extra.Ties, amdgpu.Tie{Def: int(r.integer()), Use: len(r.operands)})
			r.expect(")")
		} else if lowLevelType := r.enclosed(); o.Reg().IsVirtual() {
			r.virtuals[o.Reg().Number()].spell().lowLevelType = lowLevelType
		}
	}
	return o.With(flags)
}

func (r *reader) virtualOperand() amdgpu.Operand {
	var o amdgpu.Operand
	if number, length := leadingNumber(r.rest); length > 0 && number <= int64(r.maxNumber()) {
		r.advance(length)
		r.reserve(int(number))
		o = amdgpu.Virtual(int(number)).Operand()
	} else if name := r.word(); name != "" {
		o = r.virtualNamed(name).Operand()
	} else {
		r.expected("a virtual register")
		return amdgpu.NoReg.Operand()
	}
	if r.acceptByte('.') {
		o.Sub = r.subReg()
	}
	if !r.at("::") && r.acceptByte(':') {
		start := r.offset()
		r.setClass(o.Reg(), r.word(), start)
	}
	return o
}

// acceptPhysical is the short way for an operand such as "implicit $exec", of which a file has few kinds and many copies.
func (r *reader) acceptPhysical(code op.Code) bool {
	const mostKinds = 4096
	end := 0
	for end < len(r.rest) && (isWordByte(r.rest[end]) || r.rest[end] == ' ') {
		end++
	}
	if end < len(r.rest) && r.rest[end] != ',' || isDebug(code) {
		return false
	}
	o, isKnown := r.physicals[r.rest[:end]]
	if !isKnown {
		if o, isKnown = physicalOperand(r.rest[:end]); !isKnown {
			return false
		}
		if len(r.physicals) < mostKinds {
			r.physicals[r.rest[:end]] = o
		}
	}
	r.operands = append(r.operands, o)
	r.advance(end)
	return true
}

func physicalOperand(text string) (amdgpu.Operand, bool) {
	var flags amdgpu.OperandFlags
	for {
		word, rest, _ := strings.Cut(text, " ")
		if registerFlag(word) == 0 {
			reg, ok := amdgpu.LookupMIRReg(text)
			return reg.Operand().With(flags), ok && word == text
		}
		flags, text = flags|registerFlag(word), rest
	}
}
