package syntax

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A Parser reads instructions for one target.
type Parser struct {
	target    *amdgpu.Target
	mnemonics map[string]*mnemonic
	shared    *sync.Map // the mnemonics of this parser and its forks

	// The instruction being read.
	*expr.Scanner
	name      string
	partner   string // the second mnemonic of a dual-issue instruction
	operands  []operand
	modifiers []modifier
	listed    []amdgpu.Reg
	namesHalf bool // whether some register is half of a VGPR
	explain   bool // whether a misfit becomes a complaint
	result    Instruction
}

// An Instruction is what a [Parser] has read. It is valid until the parser reads the next.
type Instruction struct {
	Op         op.Code
	Args       []amdgpu.Operand
	Deferred   []Deferred
	Complaints []Complaint
}

// Deferred is an operand whose value depends on labels or on symbols that are not defined yet.
// Its place in Args holds only its modifiers.
type Deferred struct {
	Index int
	Text  string
}

// A Complaint is a fault that the instruction's operands cannot show.
type Complaint struct {
	About   Subject
	Message string
}

// A Subject is the part of an instruction that a complaint is about.
type Subject uint8

// The subjects.
const (
	AboutModifier Subject = iota
	AboutOperand
	AboutMnemonic
)

// NewParser returns a parser for a target.
func NewParser(t *amdgpu.Target) *Parser {
	return &Parser{target: t, mnemonics: map[string]*mnemonic{}, shared: new(sync.Map)}
}

// Fork returns a parser for another goroutine, with which this one shares what it works out about mnemonics.
func (p *Parser) Fork() *Parser {
	return &Parser{target: p.target, mnemonics: map[string]*mnemonic{}, shared: p.shared}
}

// Target returns the parser's target.
func (p *Parser) Target() *amdgpu.Target { return p.target }

// Parse reads the operands of an instruction, and picks the first form that fits them, or else the closest.
// It returns nil if no processor has the mnemonic, or if the scanner fails.
func (p *Parser) Parse(name string, s *expr.Scanner) *Instruction {
	m := p.lookup(name)
	if m == nil {
		return nil
	}
	p.Scanner, p.name, p.explain, p.namesHalf, p.partner = s, name, false, false, ""
	p.operands, p.modifiers, p.listed = p.operands[:0], p.modifiers[:0], p.listed[:0]
	p.result.Complaints = p.result.Complaints[:0]
	for !s.Done() {
		p.readWord(m)
		s.Accept(',')
	}
	if s.Err != nil {
		return nil
	}
	var best *candidate
	least, forms := impossible, m.forms
	if p.partner != "" {
		forms = m.pairedWith(p.partner)
	}
	for i := range forms {
		f := &forms[i]
		if cost := p.fit(f, least); cost < least {
			if best, least = f, cost; cost == 0 {
				break
			}
		}
	}
	if least > 0 {
		p.explain = true
		p.fit(best, impossible)
	}
	if best.desc.IsPacked() && p.target.HasExtra(feature.PackedF32ReadsOneSGPR) {
		p.complainOfUnreadHalves()
	}
	if m.isForeign {
		p.complainOfForeign(best.form)
	}
	return &p.result
}

// complainOfUnreadHalves refuses text that says otherwise than what the hardware does, and keeps what it does.
func (p *Parser) complainOfUnreadHalves() {
	f, in := amdgpu.Function{Target: p.target}, amdgpu.Inst{Op: p.result.Op, Args: p.result.Args}
	for i := f.UnreadScalarHalf(&in); i >= 0; i = f.UnreadScalarHalf(&in) {
		p.complainf("on %s a packed operation reads only the first SGPR of %s, so op_sel and op_sel_hi must be 0 for it", p.target.Processor(), in.Args[i])
		in.Args[i].Mods &^= amdgpu.SelectHigh | amdgpu.SelectHighForHigh
	}
}

// complainOfForeign leaves it to the verifier to report an opcode that the target lacks,
// but must itself report one that the target has under another name.
func (p *Parser) complainOfForeign(f *form) {
	p.result.Complaints = p.result.Complaints[:0]
	if p.target.Supports(f.code) {
		own := printedForm(p.target, f.code)
		message := fmt.Sprintf("%s has no %s", p.target.Processor(), p.name)
		if own.isas.has(p.target) {
			message += "; its name there is " + own.mnemonic() + own.suffix.suffix()
		}
		p.result.Complaints = append(p.result.Complaints, Complaint{About: AboutMnemonic, Message: message})
	}
}

// maxWords is far more operands and modifiers than any instruction has.
const maxWords = 48

// readWord reads one operand or modifier.
func (p *Parser) readWord(m *mnemonic) {
	position := len(p.operands)
	switch {
	case position+len(p.modifiers) > maxWords:
		p.Failf("too many operands")
	case position < len(m.styles) && m.styles[position] != valueStyle:
		p.operands = append(p.operands, operand{kind: integer, n: p.readSymbolic(m.styles[position])})
	case p.Peek() == '{' && m.desc().Code() == op.S_WAIT_EVENT:
		p.operands = append(p.operands, operand{kind: integer, n: p.readEvents()})
	case p.Peek() == ':' && p.HasPrefix("::"):
		p.readSecondHalf()
	default:
		if r, ok := p.plainRegister(); ok {
			p.operands = append(p.operands, operand{kind: register, reg: r})
			return
		}
		start := p.At
		word := p.Word()
		if n, ok := expr.Integer(word); ok && (p.Peek() == ',' || p.Done()) {
			p.operands = append(p.operands, operand{kind: integer, n: n})
			return
		}
		p.At = start + len(word)
		// Two modifiers are named like registers.
		isModifier := word == "scc" && position >= m.minOperands && slices.Contains(m.keywords, "cpol") ||
			word == "a16" && position > 0 && m.desc().IsImage()
		if r, ok := p.register(word, m); ok && !isModifier {
			p.operands = append(p.operands, operand{kind: register, reg: r})
		} else if !p.readModifier(word, m) {
			p.At = start
			p.operands = append(p.operands, p.readOperand(m))
		}
	}
}

// readSecondHalf reads the start of the second operation of a dual-issue instruction.
func (p *Parser) readSecondHalf() {
	p.At += len("::")
	p.Peek()
	start := p.At
	name, _ := cutSuffix(strings.ToLower(p.Word()))
	m := p.lookup(name)
	if !strings.HasPrefix(name, "v_dual_") || m == nil && !slices.Contains(words[:], name) && len(formsOf(name)) == 0 {
		p.At = start
		p.Expected("a v_dual mnemonic")
	}
	// An alias has the forms of the name that it stands for.
	if m != nil && !m.isForeign {
		name = printedForm(p.target, m.forms[0].code).mnemonic()
	}
	p.partner = name
	p.operands = append(p.operands, operand{kind: fixedWord, text: "::"}, operand{kind: fixedWord, text: name})
}

// folded returns a word in lower case, unless the source has defined it as a symbol.
func (p *Parser) folded(word string) string {
	if word == "" || word[0] < 'A' || word[0] > 'Z' || !p.Scope.Lookup(word).Unknown {
		return word
	}
	return strings.ToLower(word)
}

func (p *Parser) complainf(format string, args ...any) {
	p.result.Complaints = append(p.result.Complaints, Complaint{Message: fmt.Sprintf(format, args...)})
}
