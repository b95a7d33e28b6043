package asm

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/codeobject/objfile"
)

// nameSymbols gives another name to a symbol that has that of an earlier one, as the local ones of a linked object may.
func (d *disassembly) nameSymbols() {
	d.names, d.byName = map[*objfile.Symbol]string{}, map[string]*objfile.Symbol{}
	locals, globals := lo.FilterReject(d.Symbols, func(s *objfile.Symbol, _ int) bool { return s.Binding == elf.STB_LOCAL })
	for i, s := range append(globals, locals...) {
		in, name := d.sheets[s.Section], s.Name
		if s.Type == elf.STT_SECTION || s.Type == elf.STT_FILE || name == "" || s.Section != nil && in == nil {
			continue
		}
		if in != nil && s.Value > in.size() {
			d.lose("the symbol %s lies outside its section, and is left out", quoteName(name))
			continue
		}
		for d.byName[name] != nil || isPredefined(name) {
			name = fmt.Sprintf("%s.%d", name, i)
		}
		if d.byName[name], d.names[s] = s, quoteName(name); strings.Trim(d.names[s], `"`) != s.Name && (s.Binding != elf.STB_LOCAL || name == s.Name) {
			d.lose("the symbol %q is written as %s", s.Name, d.names[s])
		}
		if in != nil {
			in.symbols[s.Value] = append(in.symbols[s.Value], s)
		}
	}
}

func isPredefined(name string) bool {
	return name == "." || strings.HasPrefix(name, "UC_VERSION_") && !strings.Contains(name, ".")
}

// writeUnplaced writes the symbols that lie in no section.
func (d *disassembly) writeUnplaced() {
	for _, s := range d.Symbols {
		name, isNamed := d.names[s]
		if !isNamed || s.Section != nil {
			continue
		}
		switch d.declare(s); s.Index {
		case elf.SHN_ABS:
			d.line(".set %s, %d", name, int64(s.Value))
		case elf.SHN_COMMON:
			d.line(".comm %s, %d, %d", name, s.Size, log2(s.Value))
		case objfile.LDS:
			d.line(".amdgpu_lds %s, %d, %d", name, s.Size, s.Value)
		}
	}
}

func (d *disassembly) declare(s *objfile.Symbol) {
	name := d.names[s]
	if s.Binding != elf.STB_LOCAL {
		d.line("%s %s", lo.Ternary(s.Binding == elf.STB_WEAK, ".weak", ".globl"), name)
	}
	// A descriptor that is declared later would inherit the visibility.
	if descriptor := d.byName[s.Name+descriptorSuffix]; descriptor == nil || descriptor.Visibility == s.Visibility {
		d.writeVisibility(s)
	}
	switch s.Type {
	case elf.STT_FUNC:
		d.line(".type %s,@function", name)
	case elf.STT_OBJECT:
		d.line(".type %s,@object", name)
	case elf.STT_NOTYPE:
	default:
		d.lose("the type of the symbol %s is left out", name)
	}
}

func (d *disassembly) writeVisibility(s *objfile.Symbol) {
	if s.Visibility != elf.STV_DEFAULT {
		d.line(".%s %s", strings.ToLower(strings.TrimPrefix(s.Visibility.String(), "STV_")), d.names[s])
	}
}
