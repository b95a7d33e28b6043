package syntax

import (
	"math"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// An operand is what the text says, before a form gives it a type.
type operand struct {
	kind    operandKind
	mods    amdgpu.Modifiers
	literal amdgpu.OperandFlags // what lit() or lit64() asks for
	reg     amdgpu.Reg
	n       int64  // an integer, the bits of a float64, or the length of a list
	text    string // a fixed word or a deferred expression
}

type operandKind uint8

const (
	register operandKind = iota
	integer
	float
	deferred
	fixedWord
	list // of image addresses, in Parser.listed
)

// readOperand reads a register or a constant with the modifiers around it.
func (p *Parser) readOperand(m *mnemonic) operand {
	var mods amdgpu.Modifiers
	closers := 0
	call := func(name string, mod amdgpu.Modifiers) bool {
		if p.Peek()|0x20 != name[0] || !p.Call(name) {
			return false
		}
		mods |= mod
		closers++
		return true
	}
	call("sext", amdgpu.SignExtend)
	if !call("neg", amdgpu.Neg) && p.acceptNegation(m) {
		mods |= amdgpu.Neg
	}
	inBars := !call("abs", amdgpu.Abs) && p.Accept('|')
	var literal amdgpu.OperandFlags
	if call("lit", 0) {
		literal = amdgpu.ForcedLiteral
	} else if call("lit64", 0) {
		literal = amdgpu.ForcedLiteral | amdgpu.WideLiteral
	}
	o := p.readValue(m, inBars && literal == 0)
	if literal != 0 {
		if o.kind == register {
			p.misfitf("lit() takes a constant, not %s", o.reg)
		}
		p.Expect(')')
		closers--
	}
	if inBars {
		p.Expect('|')
		mods |= amdgpu.Abs
	}
	for range closers {
		p.Expect(')')
	}
	o.mods, o.literal = mods, literal
	return o
}

// acceptNegation skips a minus sign that is a modifier. Before a number it is part of that number.
func (p *Parser) acceptNegation(m *mnemonic) bool {
	if !p.Accept('-') {
		return false
	}
	after := p.At
	_, isModifier := p.register(p.Word(), m)
	p.At = after
	isModifier = isModifier || p.Peek() == '|' || p.Peek() == '[' || p.Call("abs")
	if p.At = after; !isModifier {
		p.At--
	}
	return isModifier
}

func (p *Parser) readValue(m *mnemonic, inBars bool) operand {
	if p.Peek() == '[' {
		return p.readList(m)
	}
	start := p.At
	word := p.Word()
	if r, ok := p.register(word, m); ok {
		return operand{kind: register, reg: r}
	}
	if p.folded(word) == "off" && !m.takesLabel {
		return operand{kind: fixedWord, text: "off"}
	}
	p.At = start
	sign := 1.0
	if p.Accept('-') {
		sign = -1
	}
	if value, ok := p.Float(); ok {
		return operand{kind: float, n: int64(math.Float64bits(math.Copysign(value, sign)))}
	}
	p.At = start
	var v expr.Value
	if inBars {
		v = p.Primary()
	} else {
		v = p.Expression()
	}
	if !v.IsConstant() {
		return operand{kind: deferred, text: strings.TrimSpace(p.Text[start:p.At])}
	}
	return operand{kind: integer, n: v.N}
}

// readList reads registers in brackets: the addresses of an image operation, or the parts of a tuple.
func (p *Parser) readList(m *mnemonic) operand {
	start, first := p.At, len(p.listed)
	p.Expect('[')
	for more := true; more; more = p.Accept(',') && len(p.listed) < maxWords {
		at := p.At
		word := p.Word()
		r, ok := p.register(word, m)
		if !ok && word != "off" {
			p.At = at
			p.Expected("a register")
		}
		p.listed = append(p.listed, r)
	}
	p.Expect(']')
	regs := p.listed[first:]
	isImage := m.desc().IsImage()
	if isImage && first == 0 && len(regs) > 1 && len(p.operands) <= 1 && p.target.Has(feature.NSAEncoding) {
		return operand{kind: list, n: int64(len(regs))}
	}
	p.listed = p.listed[:first]
	dwords := 0
	for _, r := range regs {
		dwords += r.Dwords()
	}
	tuple := regs[0].Resize(dwords)
	for i, r := range regs {
		if len(regs) > 1 && tuple.Slice(i, 1) != r || tuple == amdgpu.NoReg {
			p.FailAt(start, "the registers of a list must be consecutive")
		}
	}
	return operand{kind: register, reg: tuple}
}

// plainRegister is a short cut for the commonest operands: v12, s[4:5] and the like, before a comma, a space or the end.
func (p *Parser) plainRegister() (amdgpu.Reg, bool) {
	text, start := p.Text, p.At
	if start+len("v0") > len(text) || text[start] != 'v' && text[start] != 's' {
		return amdgpu.NoReg, false
	}
	first, at := numberAt(text, start+1)
	last := first
	if text[start+1] == '[' {
		if first, at = numberAt(text, start+2); at < len(text) && text[at] == ':' {
			last, at = numberAt(text, at+1)
		}
		if at == len(text) || text[at] != ']' {
			return amdgpu.NoReg, false
		}
		at++
	}
	var r amdgpu.Reg
	if text[start] == 'v' {
		r = amdgpu.VGPR(first, last-first+1)
	} else {
		r = amdgpu.SGPR(first, last-first+1)
	}
	if r == amdgpu.NoReg || at < len(text) && text[at] != ',' && text[at] != ' ' {
		return amdgpu.NoReg, false
	}
	p.At = at
	return r, true
}

// numberAt reads up to three decimal digits. The number is -1 if there are none.
func numberAt(text string, at int) (n, end int) {
	for end = at; end < len(text) && expr.IsDigit(text[end]) && end < at+len("255") && (n > 0 || end == at); end++ {
		n = 10*n + int(text[end]-'0')
	}
	if end == at {
		return -1, at
	}
	return n, end
}

// register reads the rest of a register whose first word has been read. It reads nothing if there is none.
func (p *Parser) register(word string, m *mnemonic) (amdgpu.Reg, bool) {
	if strings.HasPrefix(p.Text[p.At:], "@") { // a symbol with a relocation, whatever its name
		return amdgpu.NoReg, false
	}
	if !m.takesLabel {
		word = p.folded(word)
	}
	file, rest := registerFile(word)
	if file == nil {
		return specialRegister(word)
	}
	start := p.At - len(word)
	number, half, _ := strings.Cut(rest, ".")
	first, ok := expr.SmallNumber(number)
	last := first
	switch {
	case rest == "" && p.Accept('['):
		first, last = p.readRange()
		if p.HasPrefix(".l") || p.HasPrefix(".h") {
			half = p.Word()[1:]
		}
	case !ok || half != "" && half != "l" && half != "h":
		return specialRegister(word)
	}
	r := file(first, last-first+1)
	if half != "" && last == first {
		r, p.namesHalf = halfOf(r, half == "h"), true
	}
	if r == amdgpu.NoReg || half != "" && last != first {
		p.FailAt(start, "no processor has the register %s (numbers %d to %d)", p.Text[start:p.At], first, last)
	}
	return r, true
}

func (p *Parser) readRange() (first, last int) {
	first = int(p.IntIn(math.MinInt32, math.MaxInt32))
	last = first
	if p.Accept(':') {
		last = int(p.IntIn(math.MinInt32, math.MaxInt32))
	}
	p.Expect(']')
	return first, last
}

func halfOf(r amdgpu.Reg, isHigh bool) amdgpu.Reg {
	if isHigh {
		return r.Sub(amdgpu.HighHalf)
	}
	return r.Sub(amdgpu.LowHalf)
}

func registerFile(word string) (file func(first, count int) amdgpu.Reg, rest string) {
	switch {
	case word == "":
	case word[0] == 'v':
		return amdgpu.VGPR, word[1:]
	case word[0] == 's':
		return amdgpu.SGPR, word[1:]
	case word[0] == 'a':
		return amdgpu.AGPR, strings.TrimPrefix(word[1:], "cc")
	case strings.HasPrefix(word, "ttmp"):
		return amdgpu.TTMP, word[len("ttmp"):]
	}
	return nil, ""
}

func specialRegister(word string) (amdgpu.Reg, bool) {
	switch word {
	case "vcc":
		return amdgpu.VCC, true
	case "exec":
		return amdgpu.EXEC, true
	case "vcc_lo":
		return amdgpu.VCCLo, true
	case "exec_lo":
		return amdgpu.EXECLo, true
	case "vcc_hi", "exec_hi", "m0", "null", "flat_scratch", "flat_scratch_lo", "flat_scratch_hi",
		"xnack_mask", "xnack_mask_lo", "xnack_mask_hi", "tba", "tba_lo", "tba_hi", "tma", "tma_lo", "tma_hi":
		return amdgpu.LookupSpecialReg(word)
	case "scc", "vccz", "execz", "lds_direct", "pops_exiting_wave_id",
		"shared_base", "shared_limit", "private_base", "private_limit":
		return amdgpu.LookupSpecialReg("src_" + word)
	}
	if strings.HasPrefix(word, "src_") {
		return amdgpu.LookupSpecialReg(word)
	}
	return amdgpu.NoReg, false
}
