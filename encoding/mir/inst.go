package mir

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// slabSize is how many Extras or memory operands are allocated at once.
const slabSize = 32

func (r *reader) readInst() amdgpu.Inst {
	pos := position(r.offset())
	var extra amdgpu.Extra
	r.operands = r.operands[:0]
	if r.atRegister() {
		for more := true; more; more = r.acceptByte(',') {
			r.operands = append(r.operands, r.register(&extra).With(amdgpu.Def))
		}
		if !r.acceptByte('=') {
			r.expected(`"="`)
		}
	}
	if r.peek() >= 'a' {
		extra.Prefix = r.readPrefix()
	}
	code := r.readOpcode()
	r.readOperands(code, &extra)
	if r.rest != "" && r.accept("::") {
		extra.Memory = r.readMemOperands()
	}
	r.foldModifiers(amdgpu.Describe(code), pos, extra.Ties)
	in := amdgpu.Inst{Op: code, Pos: pos, Args: r.f.NewOperands(len(r.args))}
	copy(in.Args, r.args) // the text says what is written, even where the descriptor disagrees
	if code == op.COPY {
		r.checkTypedCopy(&in)
	}
	if r.f.Target.WaveSize() == 32 {
		r.narrowVCC(&in)
	}
	if extra.Prefix != "" || extra.Suffix != "" || extra.Memory != nil || extra.Ties != nil {
		if len(r.extras) == cap(r.extras) {
			r.extras = make([]amdgpu.Extra, 0, slabSize)
		}
		r.extras = append(r.extras, extra)
		in.Extra = &r.extras[len(r.extras)-1]
	}
	return in
}

func (r *reader) readPrefix() string {
	for start := r.offset(); ; r.word() {
		if r.peek() < 'a' || !isInstFlag(r.peekWord()) {
			return r.since(start)
		}
	}
}

func isInstFlag(word string) bool {
	switch word {
	case "frame-setup", "frame-destroy", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "nuw", "nsw",
		"exact", "nofpexcept", "nomerge", "unpredictable", "noconvergent", "nneg", "disjoint", "nusw", "samesign",
		"inbounds", "lr-split":
		return true
	}
	return false
}

func isNote(word string) bool {
	switch word {
	case "pre-instr-symbol", "post-instr-symbol", "heap-alloc-marker", "pcsections", "mmra", "cfi-type",
		"deactivation-symbol", "debug-instr-number", "debug-location":
		return true
	}
	return false
}

func (r *reader) readOpcode() op.Code {
	start := r.offset()
	name := r.word()
	if code, isKnown := r.opcodes[name]; isKnown {
		return code
	}
	code, found := op.Lookup(name)
	switch {
	case name == "":
		r.expected("an opcode")
	case strings.HasPrefix(name, "G_"):
		if r.err == nil {
			r.generic = &genericOpcode{name, position(start)}
		}
		r.failAt(start, "generic opcode") // only to stop reading
	case !found:
		r.failAt(start, "unknown opcode %.60q in LLVM 22%s", name, diag.Suggest(name, opcodeNames))
	default:
		r.opcodes[name] = code
	}
	return code
}

func opcodeNames(yield func(string) bool) {
	for code := range op.All() {
		if !yield(code.String()) {
			return
		}
	}
}

func (r *reader) readOperands(code op.Code, extra *amdgpu.Extra) {
	for more := true; more && r.rest != "" && !r.at("::") && !r.at("{"); more = r.acceptByte(',') {
		switch c := r.peek(); {
		case c < 'a' && c != '$':
		case r.acceptPhysical(code):
			continue
		case isNote(r.peekWord()):
			extra.Suffix = r.balanced(":{")
			return
		}
		r.operands = append(r.operands, r.operand(code, extra))
	}
}

// foldModifiers turns LLVM's operands into r.args: each srcN_modifiers joins its source, and implicit operands go last.
func (r *reader) foldModifiers(d *amdgpu.Desc, pos diag.Pos, ties []amdgpu.Tie) {
	operands, args, isInlineAsm := r.operands, r.args[:0], d.IsInlineAsm()
	var places []int // of each operand in r.args, where ties need them
	if ties != nil {
		places = make([]int, len(operands))
	}
	add := func(i int, mods amdgpu.Modifiers) {
		if places != nil {
			places[i] = len(args)
		}
		args = append(args, operands[i])
		args[len(args)-1].Mods = mods
	}
	goesLast := func(i int) bool { return operands[i].Is(amdgpu.Implicit) && !isInlineAsm }
	specs := d.Operands()
	for i := 0; i < len(operands); i++ {
		switch o := operands[i]; {
		case goesLast(i):
		case len(args) >= len(specs) || !specs[len(args)].HasModifiers:
			add(i, 0)
		case o.IsImm() && o.Imm() >= 0 && o.Imm() <= allModifiers && i+1 < len(operands) && !goesLast(i+1):
			i++
			add(i, amdgpu.Modifiers(o.Imm()))
		default:
			r.reportModifiers(pos, d, &specs[len(args)])
			add(i, 0)
		}
	}
	for i := range operands {
		if goesLast(i) {
			add(i, 0)
		}
	}
	r.args = args
	r.placeTies(ties, places, pos)
}

func (r *reader) placeTies(ties []amdgpu.Tie, places []int, pos diag.Pos) {
	for i, tie := range ties {
		if tie.Def < 0 || tie.Def >= len(places) || !r.operands[tie.Def].Is(amdgpu.Def) {
			r.failAt(offsetOf(pos), "tied-def %d names no result of the instruction", tie.Def)
			return
		}
		ties[i] = amdgpu.Tie{Def: places[tie.Def], Use: places[tie.Use]}
	}
}

// narrowVCC gives a wave32 instruction the VCC of its descriptor. llc prints that $vcc_lo, but reads only $vcc.
func (r *reader) narrowVCC(in *amdgpu.Inst) {
	for _, def := range [...]amdgpu.OperandFlags{amdgpu.Def, 0} {
		if !slices.Contains(declaredImplicit(in.Desc(), def), amdgpu.VCC) {
			continue
		}
		if i := findImplicit(in.Args, amdgpu.VCC, def); i >= 0 {
			in.Args[i] = amdgpu.VCCLo.Operand().With(in.Args[i].Flags)
		} else if findImplicit(in.Args, amdgpu.VCCLo, def) >= 0 {
			r.unreadable[in.Pos] = true
		}
	}
}

// declaredImplicit returns the registers that llc wants to see written or read, whatever the wave size.
func declaredImplicit(d *amdgpu.Desc, def amdgpu.OperandFlags) []amdgpu.Reg {
	var anyWaveSize amdgpu.Target
	if def != 0 {
		return d.ImplicitDefs(&anyWaveSize)
	}
	return d.ImplicitUses(&anyWaveSize)
}

func findImplicit(operands []amdgpu.Operand, reg amdgpu.Reg, def amdgpu.OperandFlags) int {
	return slices.IndexFunc(operands, func(o amdgpu.Operand) bool {
		return o.Reg() == reg && o.Flags&(amdgpu.Implicit|amdgpu.Def) == amdgpu.Implicit|def
	})
}
