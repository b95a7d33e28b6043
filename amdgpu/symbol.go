package amdgpu

// A Symbol is a value that is known only after linking.
type Symbol struct {
	Name       string // or a whole expression, or the text of an opaque operand
	Offset     int64
	Relocation Relocation
}

// A Relocation says which value the linker derives from a symbol's address.
type Relocation uint8

// The relocations.
const (
	NoRelocation Relocation = iota
	GOTPCRel
	GOTPCRel32Lo
	GOTPCRel32Hi
	GOTPCRel64
	Rel32Lo
	Rel32Hi
	Rel64
	Abs32Lo
	Abs32Hi
	Abs64
)

// NewSymbol returns an operand that refers to a symbol.
func (f *Function) NewSymbol(s Symbol) Operand {
	f.symbols = append(f.symbols, s)
	return newOperand(KindSymbol, int64(len(f.symbols)-1))
}

// NewOpaque returns an operand that stands for uninterpreted text.
func (f *Function) NewOpaque(text string) Operand {
	o := f.NewSymbol(Symbol{Name: text})
	o.Kind = KindOpaque
	return o
}

// Symbol returns what an operand of KindSymbol or KindOpaque refers to.
func (f *Function) Symbol(o Operand) Symbol {
	if o.Kind != KindSymbol && o.Kind != KindOpaque || o.value >= int64(len(f.symbols)) {
		return Symbol{}
	}
	return f.symbols[o.value]
}
