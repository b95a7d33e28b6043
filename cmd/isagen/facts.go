package main

import "strings"

// The types in this file mirror the probe's answers. Opcodes and classes go by LLVM's numbers.

type opcode struct {
	Name               string
	Size, Defs         int
	Flags, TargetFlags uint64
	Operands           []operand
	OperandsOf         int `json:",omitempty"` // the first opcode that has the same, and the only one for which the probe lists them
	ImplicitUses       []string
	ImplicitDefs       []string
	Related            map[string]int
	Predicates         []string

	isSupplied bool // whether LLVM 22 lacks it
	isLate     bool // whether only what LLVM 22 lacks needs it
	stem       string
	traits     []string
	code       int     // siren's number; 0 for a real opcode that a pseudo stands for
	base       *opcode // the representative of all encodings of this operation
}

type operand struct {
	NameNumber, Type, Class, TiedTo int
	ClassByMode, EarlyClobber       bool

	name string // as LLVM spells it; empty if it has none
}

type class struct {
	Name        string
	Bits        int
	Allocatable bool
	Members     []string

	files     map[string]bool // whether it has members in each register file asked about
	vgprUnits *int            // see [class.plainVGPRUnits]
}

type processor struct {
	Name, Canonical        string
	Major, Minor, Stepping int
	ELFMachine             int

	isSupplied bool // whether LLVM 22 lacks it
	features   []string
	isas       map[int]*isa // by wave size
}

// A repertoire is what one processor has in one wave size.
type repertoire struct {
	Features    []string
	Matches     []match
	Lowerings   []lowering
	ModeClasses map[int]int
}

// A match says that the assembler reaches a real opcode by a mnemonic.
type match struct {
	Mnemonic      string
	Variant, Real int
}

// A lowering says which real opcode encodes a pseudo. A pseudo that must be expanded lowers to itself.
type lowering struct{ Pseudo, Real, Latency int }

// Bits of opcode.Flags and opcode.TargetFlags, named after siren's traits. A dash is a bit that siren ignores.
const (
	flagNames = `- variadic - pseudo meta returns - call barrier terminator branch indirectBranch compare moveImmediate
		- - - - - load store fpException - - sideEffects commutable toThreeAddress - - rematerializable
		- - - - - - convergent`
	targetFlagNames = `salu valu sop1 sop2 sopc sopk sopp vop1 vop2 vopc vop3 - vop3p vintrp sdwa dpp transcendental
		mubuf mtbuf smem mimg vimage vsample export flat ds spill - ldsDirect vinterp vopd3 - vmCount expCount lgkmCount
		wqm disableWQM gather4 - scalarStore fixedSize - vop3OpSel - - fpClamp intClamp clampLow clampHigh packed d16Buffer
		flatGlobal fpDPRounding fpAtomic mai dot flatScratch atomicNoReturn atomicReturn wmma tiedSourceUnread
		neverUniform gws swmmac`
)

func bitNames(names string) func(yield func(bit uint64, name string) bool) {
	return func(yield func(uint64, string) bool) {
		for i, name := range strings.Fields(names) {
			if name != "-" && !yield(1<<i, name) {
				return
			}
		}
	}
}

const (
	pseudoFlag = 1 << 3
	maiFlag    = 1 << 54
)

func (o *opcode) isPseudo() bool { return o.Flags&pseudoFlag != 0 }

// namesHalves tells the true16 spelling of a 16-bit operation from the one with whole registers.
func (o *opcode) namesHalves() bool { return strings.Contains(o.Name, "_t16") }

// index returns the position of a named operand, or -1.
func (o *opcode) index(name string) int {
	for i, operand := range o.Operands {
		if operand.name == name {
			return i
		}
	}
	return -1
}

// isFolded reports whether operand i holds the modifiers of the operand after it.
// siren keeps those on the source itself.
func (o *opcode) isFolded(i int) bool {
	return i >= 0 && i+1 < len(o.Operands) && o.Operands[i].name == o.Operands[i+1].name+"_modifiers"
}

// position returns siren's index for LLVM's operand i. Folded modifiers get their source's.
func (o *opcode) position(i int) int {
	position := i
	for before := range i {
		if o.isFolded(before) {
			position--
		}
	}
	return position
}
