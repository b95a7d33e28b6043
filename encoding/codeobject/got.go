package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/siren/siren/encoding/codeobject/objfile"
)

// readGOT returns the addresses within a linked object that the loader puts in its GOT, by the addresses of their slots.
func (o *Object) readGOT() (map[uint64]uint64, error) {
	slots := map[uint64]uint64{}
	got, table := o.file.Section(".got"), o.file.Section(".rela.dyn")
	if got == nil || table == nil || table.Type != elf.SHT_RELA {
		return slots, nil
	}
	rows, err := table.Data()
	if err != nil {
		return nil, fmt.Errorf("inconsistent code object: cannot read section %q", table.Name)
	}
	symbols, err := o.file.DynamicSymbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, fmt.Errorf("inconsistent symbol table: %w", err)
	}
	for rowSize := binary.Size(elf.Rela64{}); len(rows) >= rowSize; rows = rows[rowSize:] {
		slot, info, addend := binary.LittleEndian.Uint64(rows), binary.LittleEndian.Uint64(rows[8:]), binary.LittleEndian.Uint64(rows[16:])
		switch symbol := int(elf.R_SYM64(info)); {
		case slot-got.Addr >= got.Size:
		case typeOf(info) == objfile.Relative64:
			slots[slot] = addend
		case typeOf(info) == objfile.Abs64 && symbol > 0 && symbol <= len(symbols) && o.sectionOf(&symbols[symbol-1]) != nil:
			slots[slot] = symbols[symbol-1].Value + addend
		}
	}
	return slots, nil
}
