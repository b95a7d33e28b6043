package alu

import (
	"sort"

	"github.com/siren/siren/amdgpu/op"
)

// A stem is what operations of all types and encodings have in common. Stems are numbered in alphabetical order.
type stem uint16

// A mnemonic is what an operation's name says: V_PK_MAD_U16 is a packed MAD on U16.
type mnemonic struct {
	code           op.Code
	stem           stem
	result, source format
	details        details
}

type details uint16

const (
	// The outcomes for which a comparison holds.
	less details = 1 << iota
	equal
	greater
	unordered

	scalarUnit
	scalarResult // of a vector operation
	packed
	pseudo
	setsExec  // and takes it for its second source
	savesExec // as its result
)

func (m mnemonic) is(d details) bool { return m.details&d != 0 }

// mnemonicOf takes the base opcode of an ALU operation. Others give the zero value.
func mnemonicOf(code op.Code) mnemonic {
	if i, found := sort.Find(len(mnemonics), func(i int) int { return int(code) - int(mnemonics[i].code) }); found {
		return mnemonics[i]
	}
	return mnemonic{}
}
