package flow

import (
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/op"
)

// A symbol stands for a number that is not known.
type symbol int32

const noSymbol symbol = 0

// A recipe says how a symbol's number came about. The same recipe gives the same symbol.
type recipe struct {
	// code and inputs are the operation and what it read. Without a code, the number is what a cell got at a place.
	code   op.Code
	inputs [4]term
	place  Site
	part   int32 // which of the results, or which cell
}

// The parts of a result besides its dwords.
const flagPart, testPart = -1, -2

// A test is a comparison of two numbers. Its flag is set for some outcomes.
type test struct {
	a, b     term
	isSigned bool
	outcomes alu.Outcomes
}

// symbolInfo is what is known of a symbol on every path.
type symbolInfo struct {
	// born is the rank of the last block whose running again would give the symbol another number.
	born int32
	// roots has a bit for each symbol without a code that this one is computed from. Several share each bit.
	roots uint64
	test  *test       // whose flag the symbol is
	place Destination // of an address elsewhere
}

type symbols struct {
	byRecipe map[recipe]symbol
	byPlace  map[Destination]symbol
	infos    []symbolInfo
}

func newSymbols() symbols {
	return symbols{map[recipe]symbol{}, map[Destination]symbol{}, []symbolInfo{{}}}
}

func (t *symbols) create(info symbolInfo) symbol {
	t.infos = append(t.infos, info)
	return symbol(len(t.infos) - 1)
}

// opaque returns the symbol for what a cell gets at a place, in a block of some rank.
func (t *symbols) opaque(place Site, cell int, rank int32) symbol {
	r := recipe{place: place, part: int32(cell)}
	if t.byRecipe[r] == noSymbol {
		t.byRecipe[r] = t.create(symbolInfo{born: rank, roots: 1 << (len(t.infos) % 64)})
	}
	return t.byRecipe[r]
}

// derived returns the symbol for the result of an operation.
func (t *symbols) derived(r recipe) symbol {
	if known := t.byRecipe[r]; known != noSymbol {
		return known
	}
	var info symbolInfo
	for _, input := range r.inputs {
		info.born, info.roots = max(info.born, t.infos[input.symbol].born), info.roots|t.infos[input.symbol].roots
	}
	t.byRecipe[r] = t.create(info)
	return t.byRecipe[r]
}

// flagOf returns the symbol for the outcome of a test.
func (t *symbols) flagOf(of test) symbol {
	relation := term{offset: uint32(of.outcomes)}
	if of.isSigned {
		relation.offset = ^relation.offset
	}
	flag := t.derived(recipe{code: op.S_CMP_EQ_U32, inputs: [4]term{of.a, of.b, relation}, part: testPart})
	if t.infos[flag].test == nil {
		t.infos[flag].test = &of
	}
	return flag
}

// named returns the symbol for an address that the linker or the loader fills in.
func (t *symbols) named(place Destination) symbol {
	if t.byPlace[place] == noSymbol {
		t.byPlace[place] = t.create(symbolInfo{place: place})
	}
	return t.byPlace[place]
}
