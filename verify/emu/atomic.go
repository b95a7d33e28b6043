package emu

import (
	"strings"

	"github.com/siren/siren/amdgpu"
)

// atomicRule gives the new value from the old one in a, the data in b, and the second data in c.
func atomicRule(name string, f format) rule {
	if f.kind == floating {
		if name != "ADD" && name != "MIN" && name != "MAX" {
			return nil
		}
		return floatOperation(mnemonic{stem: name}).rule
	}
	switch name {
	case "ADD", "SUB", "AND", "OR", "XOR", "MIN", "MAX":
		return vectorOperation(mnemonic{stem: name}).rule
	case "RSUB":
		return func(l *lane) int64 { return l.b - l.a }
	case "SWAP", "WRXCHG":
		return func(l *lane) int64 { return l.b }
	case "SMIN", "UMIN", "SMAX", "UMAX":
		return atomicRule(name[1:], f)
	case "INC":
		return func(l *lane) int64 { return choose(l.isBelow(l.a, l.b), l.a+1, 0) }
	case "DEC":
		return func(l *lane) int64 { return choose(l.a == 0 || l.isBelow(l.b, l.a), l.b, l.a-1) }
	case "CMPSWAP", "CMPSTORE":
		return func(l *lane) int64 { return choose(l.a == l.c, l.b, l.a) }
	case "CMPST":
		return func(l *lane) int64 { return choose(l.a == l.b, l.c, l.a) }
	case "MSKOR":
		return func(l *lane) int64 { return l.a&^l.b | l.c }
	}
	return nil
}

// parseAtomic returns the operation and the type in a name such as GLOBAL_ATOMIC_SMIN_X2_RTN or DS_ADD_RTN_F32.
func parseAtomic(d *amdgpu.Desc) (name string, f format) {
	words := strings.Split(strings.Replace(d.Code().String(), "_ATOMIC", "", 1), "_")[1:]
	name, f = words[0], format{unsigned, 32}
	if name == "SMIN" || name == "SMAX" {
		f.kind = signed
	}
	for _, word := range words[1:] {
		if stated, isFormat := parseFormat(word); isFormat {
			f = stated
		} else if word == "X2" {
			f.bits = 64
		} else if word == "CLAMP" {
			return "", f
		}
	}
	return name, f
}

func decodeAtomic(d *amdgpu.Desc, address addressing) handler {
	name, f := parseAtomic(d)
	update, data := atomicRule(name, f), dataOperands(d)
	if update == nil || len(data) == 0 || d.IsSMEM() || d.IsImage() {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		var at addresses
		address(w, in, &at)
		first := w.place(in.Args[data[0]])
		second := first.part(f.bits, f.bits)
		if len(data) > 1 {
			second = w.place(in.Args[data[1]])
		}
		b, c := first.part(0, f.bits).load(&w.sources[0]), second.load(&w.sources[1])
		for id := range w.accessors(in) {
			var old uint64
			for i := range f.bits / 32 {
				old |= uint64(w.load(at.dword(id, i), dwordBytes)) << (32 * i)
			}
			w.lane = lane{a: f.extend(old), b: f.extend(b.lanes[id]), c: f.extend(c.lanes[id]), source: f, result: f}
			updated := update(&w.lane)
			for i := range f.bits / 32 {
				w.store(at.dword(id, i), dwordBytes, uint32(updated>>(32*i)))
			}
			w.result.lanes[id] = old
		}
		if w.result.perLane = true; d.NumResults() > 0 {
			w.write(w.place(in.Args[0]).part(0, f.bits), &w.result)
		}
	}
}
