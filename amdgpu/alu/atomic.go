package alu

import "github.com/siren/siren/amdgpu/op"

// Atomic returns how an atomic makes the new content of memory from the old and from its one or two values of data,
// and how many bits each has. The function is nil if the opcode is no atomic that is known.
func Atomic(code op.Code) (update func(old, data, second uint64) uint64, bits int) {
	m := mnemonicOf(code)
	compute, f := atomicRule(m), m.source
	if compute == nil || !m.is(atomic) {
		return nil, 0
	}
	return func(old, data, second uint64) uint64 {
		return uint64(compute(&lane{a: f.extend(old), b: f.extend(data), c: f.extend(second), source: f, result: f}))
	}, f.bits
}

func atomicRule(m mnemonic) rule {
	if m.source.kind == floating {
		if m.stem != stemADD && m.stem != stemMIN && m.stem != stemMAX {
			return nil
		}
		return floatOperation(m).rule
	}
	switch m.stem {
	case stemADD, stemSUB, stemAND, stemOR, stemXOR, stemMIN, stemMAX:
		return vectorOperation(m).rule
	case stemRSUB:
		return func(l *lane) int64 { return l.b - l.a }
	case stemSWAP, stemWRXCHG:
		return func(l *lane) int64 { return l.b }
	case stemINC:
		return func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.a+1, 0) }
	case stemDEC:
		return func(l *lane) int64 { return choose(l.a == 0 || l.isBelow(l.b, l.a), l.b, l.a-1) }
	case stemCMPSWAP, stemCMPSTORE:
		return func(l *lane) int64 { return choose(l.a == l.c, l.b, l.a) }
	case stemCMPST:
		return func(l *lane) int64 { return choose(l.a == l.b, l.c, l.a) }
	case stemMSKOR:
		return func(l *lane) int64 { return l.a&^l.b | l.c }
	}
	return nil
}
