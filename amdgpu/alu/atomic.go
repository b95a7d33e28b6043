package alu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// Atomic returns how an atomic makes the new content of memory from the old and from its one or two values of data,
// and how many bits each has. The function is nil if the opcode is no atomic that is known.
func Atomic(code op.Code) (update func(old, data, second uint64) uint64, bits int) {
	access := amdgpu.Describe(code).Access()
	f, compute := format{unsigned, 8 * int(access.Bytes)}, integerAtomic(access.Atomic)
	switch access.Number {
	case amdgpu.UnsignedNumber:
	case amdgpu.SignedNumber:
		f.kind = signed
	case amdgpu.FloatNumber:
		f.kind, compute = floating, floatOperation(mnemonic{stem: stemOfAtomic(access.Atomic)}).rule
	default:
		compute = nil
	}
	if compute == nil {
		return nil, 0
	}
	return func(old, data, second uint64) uint64 {
		return uint64(compute(&lane{a: f.extend(old), b: f.extend(data), c: f.extend(second), source: f, result: f}))
	}, f.bits
}

// stemOfAtomic returns the ALU operation that an atomic applies, or 0.
func stemOfAtomic(operation amdgpu.AtomicOperation) stem {
	return map[amdgpu.AtomicOperation]stem{
		amdgpu.AtomicAdd: stemADD, amdgpu.AtomicSub: stemSUB, amdgpu.AtomicReverseSub: stemSUBREV, amdgpu.AtomicMin: stemMIN,
		amdgpu.AtomicMax: stemMAX, amdgpu.AtomicAnd: stemAND, amdgpu.AtomicOr: stemOR, amdgpu.AtomicXor: stemXOR,
	}[operation]
}

func integerAtomic(operation amdgpu.AtomicOperation) rule {
	switch operation {
	case amdgpu.AtomicSwap:
		return func(l *lane) int64 { return l.b }
	case amdgpu.AtomicIncrement:
		return func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.a+1, 0) }
	case amdgpu.AtomicDecrement:
		return func(l *lane) int64 { return choose(l.a == 0 || l.isBelow(l.b, l.a), l.b, l.a-1) }
	case amdgpu.AtomicCompareSwap:
		return func(l *lane) int64 { return choose(l.a == l.c, l.b, l.a) }
	case amdgpu.AtomicCompareStore:
		return func(l *lane) int64 { return choose(l.a == l.b, l.c, l.a) }
	case amdgpu.AtomicMaskOr:
		return func(l *lane) int64 { return l.a&^l.b | l.c }
	}
	return vectorOperation(mnemonic{stem: stemOfAtomic(operation)}).rule
}
