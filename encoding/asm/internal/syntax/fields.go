package syntax

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// This file holds the operands that are written as a list of fields: name(value) name(value).

type counter struct {
	name  string
	field amdgpu.WaitField
}

// counters appends the fields of s_waitcnt or s_waitcnt_depctr, and returns the operand that waits for nothing.
func counters(all []counter, t *amdgpu.Target, s style) ([]counter, int64) {
	if s == waitcntStyle {
		w := t.Waitcnt()
		return append(all, counter{"vmcnt", w.VM}, counter{"expcnt", w.Exp}, counter{"lgkmcnt", w.LGKM}), w.None()
	}
	d := t.Depctr()
	if d.Hold.Max() > 0 {
		all = append(all, counter{"depctr_hold_cnt", d.Hold})
	}
	return append(all, counter{"depctr_sa_sdst", d.SALUSDst}, counter{"depctr_va_vdst", d.VALUVDst},
		counter{"depctr_va_sdst", d.VALUSDst}, counter{"depctr_va_ssrc", d.VALUSSrc},
		counter{"depctr_va_vcc", d.VALUVCC}, counter{"depctr_vm_vsrc", d.VMEMVSrc}), d.None()
}

const maxCounters = 7

func (p *Parser) readFields(s style) int64 {
	start := p.At
	isList := p.Word() != "" && p.Peek() == '('
	if p.At = start; !isList {
		return p.Int()
	}
	if s == delayStyle {
		return p.readDelay()
	}
	all, operand := counters(make([]counter, 0, maxCounters), p.target, s)
	var seen int64
	for more := true; more; more = p.Accept('&') || p.Accept(',') || !p.Done() {
		start := p.At
		name, saturates := strings.CutSuffix(strings.ToLower(p.Word()), "_sat")
		i := slices.IndexFunc(all, func(c counter) bool { return c.name == name })
		if i < 0 {
			p.At = start
			p.Expected("a counter such as " + all[0].name)
			break
		}
		p.Expect('(')
		count, field := p.Int(), all[i].field
		p.Expect(')')
		if limit := int64(field.Max()); count < 0 || count > limit {
			if !saturates {
				p.misfitf("%s(%d) is out of range: %s counts to %d", name, count, p.target.Processor(), limit)
			}
			count = limit
		}
		operand = field.Set(operand, int(count))
		if s == depctrStyle {
			p.noteField(&seen, int64(i))
		}
	}
	return operand
}

func appendCounters(text []byte, t *amdgpu.Target, s style, operand int64) []byte {
	all, none := counters(make([]counter, 0, maxCounters), t, s)
	if s == depctrStyle && operand&math.MaxUint16&^none != 0 {
		return appendHex(text, uint64(uint16(operand)))
	}
	start := len(text)
	for _, c := range all {
		if count := c.field.Get(operand); count < c.field.Max() || operand&none == none {
			if len(text) > start {
				text = append(text, ' ')
			}
			text = append(strconv.AppendInt(append(append(text, c.name...), '('), int64(count), 10), ')')
		}
	}
	return text
}

var (
	dependencies = [...]string{
		"NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
		"FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
	}
	skips = [...]string{"SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"}
)

type delayField struct {
	name        string
	shift, mask int64
	values      []string
}

func delayFields() [3]delayField {
	return [...]delayField{{"instid0", 0, 0xf, dependencies[:]}, {"instskip", 4, 7, skips[:]}, {"instid1", 7, 0xf, dependencies[:]}}
}

func (p *Parser) readDelay() (operand int64) {
	fields := delayFields()
	for more := true; more; more = p.Accept('|') {
		i := slices.IndexFunc(fields[:], func(f delayField) bool { return p.Call(f.name) })
		if i < 0 {
			p.Expected("instid0, instskip or instid1")
			break
		}
		operand |= p.readChoice("", fields[i].values, false) << fields[i].shift
		p.Expect(')')
	}
	return operand
}

func appendDelay(text []byte, operand int64) []byte {
	start, left := len(text), operand
	for _, f := range delayFields() {
		if value := operand >> f.shift & f.mask; value != 0 && value < int64(len(f.values)) {
			if len(text) > start {
				text = append(text, " | "...)
			}
			text = append(appendChoice(append(append(text, f.name...), '('), "", f.values, value), ')')
			left &^= f.mask << f.shift
		}
	}
	if operand == 0 || left != 0 {
		return strconv.AppendInt(text[:start], operand, 10)
	}
	return text
}
