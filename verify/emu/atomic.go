package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
)

func decodeAtomic(d *amdgpu.Desc, address addressing) handler {
	update, bits := alu.Atomic(d.Code())
	data := dataOperands(d)
	if update == nil || len(data) == 0 || d.IsSMEM() || d.IsImage() {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		var at addresses
		address(w, in, &at)
		first := w.place(in.Args[data[0]])
		second := first.part(bits, bits)
		if len(data) > 1 {
			second = w.place(in.Args[data[1]])
		}
		b, c := first.part(0, bits).load(&w.sources[0]), second.load(&w.sources[1])
		for id := range w.accessors(in) {
			var old uint64
			for i := range bits / 32 {
				old |= uint64(w.load(at.dword(id, i), dwordBytes)) << (32 * i)
			}
			updated := update(old, b.lanes[id], c.lanes[id])
			for i := range bits / 32 {
				w.store(at.dword(id, i), dwordBytes, uint32(updated>>(32*i)))
			}
			w.result.lanes[id] = old
		}
		if w.result.perLane = true; d.NumResults() > 0 {
			w.write(w.place(in.Args[0]).part(0, bits), &w.result)
		}
	}
}
