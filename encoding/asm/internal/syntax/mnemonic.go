package syntax

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// A mnemonic is the forms that a name may stand for, with what must be known of them to read operands.
type mnemonic struct {
	forms                    []candidate
	isForeign                bool     // the forms are another processor's
	styles                   [4]style // of the first operands, where they have a syntax of their own
	minOperands, maxOperands int
	keywords                 []string
	takesLabel               bool
	byPartner                map[string][]candidate // the forms of a dual-issue instruction
}

// pairedWith returns the forms that have a second mnemonic, or all if none has it.
func (m *mnemonic) pairedWith(partner string) []candidate {
	return lo.ValueOr(m.byPartner, partner, m.forms)
}

// desc describes one of the opcodes, for what they have in common.
func (m *mnemonic) desc() *amdgpu.Desc { return m.forms[0].desc }

func (p *Parser) lookup(name string) *mnemonic {
	m, known := p.mnemonics[name]
	if !known {
		found, isShared := p.shared.Load(name)
		if !isShared {
			found, _ = p.shared.LoadOrStore(name, newMnemonic(p.target, name))
		}
		m, _ = found.(*mnemonic)
		p.mnemonics[name] = m
	}
	return m
}

func newMnemonic(t *amdgpu.Target, name string) *mnemonic {
	stem, wanted := cutSuffix(strings.ToLower(name))
	all := formsOf(stem)
	var isas isaSet
	for i := range all {
		if all[i].answersTo(wanted) {
			isas |= all[i].isas
		}
	}
	if isas == 0 {
		return nil
	}
	// The nearest ISA is the target's own, else the next newer one, else the newest.
	nearest := bits.Len64(uint64(isas)) - 1
	if newer := isas >> t.ISA(); newer != 0 {
		nearest = int(t.ISA()) + bits.TrailingZeros64(uint64(newer))
	}
	m := &mnemonic{isForeign: !isas.has(t), minOperands: maxWords}
	for i := range all {
		if f := &all[i]; f.answersTo(wanted) && f.isas>>nearest&1 != 0 {
			m.add(newCandidate(t, f))
		}
	}
	if m.desc().IsVOPD() {
		m.byPartner = lo.GroupBy(m.forms, func(c candidate) string {
			second, _ := lo.Find(c.operands, func(it item) bool { return it.style == fixedStyle && strings.HasPrefix(it.keyword(), "v_dual_") })
			return second.keyword()
		})
	}
	return m
}

func (m *mnemonic) add(c candidate) {
	m.forms = append(m.forms, c)
	for _, it := range c.modifiers {
		if !slices.Contains(m.keywords, it.keyword()) {
			m.keywords = append(m.keywords, it.keyword())
		}
	}
	for position, it := range c.operands {
		if it.style >= exportTargetStyle {
			m.styles[position] = it.style
		}
		m.takesLabel = m.takesLabel || it.style == decimalStyle
	}
	m.minOperands, m.maxOperands = min(m.minOperands, len(c.operands)), max(m.maxOperands, len(c.operands))
}

// A candidate is a form with what can be worked out once for all its instances on a target.
type candidate struct {
	*form
	desc                *amdgpu.Desc
	operands, modifiers []item
	opSel               *item
	defaults            []amdgpu.Operand // of the operands that are not registers
	numVCCs             int
	hasUnwritten        bool // whether it has a register that the text does not show
	takesHalves         bool
}

func newCandidate(t *amdgpu.Target, f *form) candidate {
	c := candidate{form: f, desc: amdgpu.Describe(f.code)}
	// The modifiers come after the operands.
	numOperands := lo.CountBy(f.items(), func(it item) bool { return !it.style.isModifier() })
	c.operands, c.modifiers = f.items()[:numOperands], f.items()[numOperands:]
	c.numVCCs = lo.CountBy(c.operands, func(it item) bool { return it.isVCC() })
	specs := c.desc.Operands()
	c.defaults = make([]amdgpu.Operand, len(specs))
	for i := range specs {
		class := specs[i].Class(t)
		isWritten := slices.ContainsFunc(c.operands, func(it item) bool { return int(it.operand) == i })
		c.takesHalves = c.takesHalves || class.Bits() == 16
		if class == amdgpu.NoClass && specs[i].TiedTo() < 0 {
			c.defaults[i] = amdgpu.Imm(specs[i].Default())
		} else if !isWritten {
			c.hasUnwritten = true
		}
	}
	for i := range c.modifiers {
		it := &c.modifiers[i]
		if it.operand >= 0 {
			c.defaults[it.operand] = it.encode(c.desc, defaultOf(it, c.desc))
		}
		if it.keyword() == "op_sel" {
			c.opSel = it
		}
	}
	return c
}
