package mir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// An original is what writing needs to know of a function as it was read.
type original struct {
	*document
	body       span
	instIndent string
	virtuals   []virtual
	headers    map[diag.Pos]*header
	stack      []amdgpu.StackSlot // in the order of the text
	isSSA      bool
	// unreadable holds the instructions that llc would not read back as they stand.
	unreadable map[diag.Pos]bool
	generic    *genericOpcode // at which reading stopped
}

// A genericOpcode is one of GlobalISel's, from before instruction selection.
type genericOpcode struct {
	name string
	pos  diag.Pos
}

// A reader reads one function.
type reader struct {
	scanner
	*original
	*workshop
	f          *amdgpu.Function
	findings   []diag.Finding
	standalone bool // there is only a body, so nothing declares stack objects

	named      map[string]amdgpu.Reg
	blocks     map[amdgpu.BlockID]*amdgpu.Block
	references []reference

	insts []amdgpu.Inst
}

// A workshop is what the reader of one function passes on to that of the next.
type workshop struct {
	// What has been looked up, by its spelling.
	opcodes   map[string]op.Code
	classes   map[string]amdgpu.RegClass
	physicals map[string]amdgpu.Operand // with their flags, as in "implicit $exec"

	// These save allocations: the first are reused for each instruction, and the others are handed out in pieces.
	operands, args []amdgpu.Operand
	extras         []amdgpu.Extra
	accesses       []amdgpu.MemOperand
}

func newWorkshop() *workshop {
	return &workshop{opcodes: map[string]op.Code{}, classes: map[string]amdgpu.RegClass{}, physicals: map[string]amdgpu.Operand{}}
}

func newReader(src *source, d *document, w *workshop) *reader {
	return &reader{
		workshop: w,
		scanner:  scanner{src: src},
		original: &original{document: d, headers: map[diag.Pos]*header{}, unreadable: map[diag.Pos]bool{}},
		f:        &amdgpu.Function{Pos: position(d.start), IsMIR: true},
		blocks:   map[amdgpu.BlockID]*amdgpu.Block{},
	}
}

// maxNumber bounds the numbers of registers and blocks by the size of the text, and with them the memory used.
func (r *reader) maxNumber() int {
	const slack = 1 << 12
	return r.document.end - r.start + slack
}

func (r *reader) readFunction(m *module) {
	start := r.start
	if r.f.Name = r.src.scalar(r.document, "name").value; r.f.Name == "" {
		r.failAt(start, "the machine function has no name")
		return
	}
	target, err := m.target(r.f.Name)
	if err != nil {
		r.err = &diag.Error{Location: r.src.Locate(position(start)), Cause: err.Error(), Err: err}
		return
	}
	r.f.Target, r.f.Kind, r.f.Attributes = target, r.kind(m), m.attributes(r.f.Name)
	r.readRegisters()
	r.readStack("fixedStack", fixedSlot)
	r.readStack("stack", func(id int) amdgpu.StackSlot { return amdgpu.StackSlot(id) })
	if body, found := r.section("body"); found {
		first := r.src.lineAt(body.start)
		if !strings.HasPrefix(first.text, "|") && first.end < body.end {
			r.failAt(first.first, `expected "|" after body:`)
		}
		r.readBody(span{first.end, body.end})
	}
	if r.generic != nil {
		r.standInForBody()
		return
	}
	if r.isCutOff() {
		r.failAt(r.document.end-1, "the file is cut off in function %s", r.f.Name)
	}
	stated := r.src.scalar(r.document, "isSSA").value
	r.f.IsSSA = stated == "true" || stated == "" && r.looksLikeSSA()
	r.isSSA, r.f.Provided = r.f.IsSSA, r.readLaunch()
}

// standInForBody leaves one unknown instruction, so that the function is unchecked and the rest of the file is read.
func (r *reader) standInForBody() {
	r.f = &amdgpu.Function{Name: r.f.Name, Pos: r.f.Pos, Target: r.f.Target, Kind: r.f.Kind, IsMIR: true}
	in := r.f.NewInst(op.Invalid, r.f.NewSymbol(amdgpu.Symbol{Name: r.generic.name}))
	in.Pos = r.generic.pos
	r.f.NewBlock().Insts = []amdgpu.Inst{in}
	r.err, r.findings, r.insts = nil, nil, nil
}

func (r *reader) kind(m *module) amdgpu.FunctionKind {
	if kind := m.definitions[r.f.Name].kind; kind == amdgpu.Kernel || kind == amdgpu.Shader {
		return kind
	}
	info, _ := r.section("machineFunctionInfo")
	for f := range r.src.fields(info) {
		if f.key == "isEntryFunction" && f.value == "true" {
			return amdgpu.Kernel
		}
	}
	return amdgpu.Callable
}

// isCutOff reports whether the file stops within the function. People leave out the final "...", but llc does not.
func (r *reader) isCutOff() bool {
	if r.isClosed {
		return false
	}
	if len(r.f.Blocks) == 0 || len(r.f.Blocks[len(r.f.Blocks)-1].Insts) == 0 {
		return len(r.f.Blocks) == 0 || r.isFromLLC()
	}
	insts := r.f.Blocks[len(r.f.Blocks)-1].Insts
	last := &insts[len(insts)-1]
	d := last.Desc()
	endsMidLine := r.src.text[r.document.end-1] != '\n' && len(last.Args) < len(d.Operands())
	return endsMidLine || r.isFromLLC() && !d.NeverFallsThrough() && !d.IsReturn()
}

func (r *reader) isFromLLC() bool {
	_, found := r.section("failsVerification")
	return found
}

func fixedSlot(id int) amdgpu.StackSlot { return amdgpu.StackSlot(-1 - id) }

func (r *reader) readStack(key string, slotFor func(id int) amdgpu.StackSlot) {
	list, _ := r.section(key)
	type entry struct {
		id int64
		amdgpu.StackObject
	}
	var entries []entry
	for f := range r.src.fields(list) {
		if f.startsEntry || entries == nil {
			entries = append(entries, entry{})
		}
		switch e := &entries[len(entries)-1]; f.key {
		case "id":
			e.id = r.number(f)
		case "size":
			e.Size = r.number(f)
		case "alignment":
			e.Align = r.number(f)
		case "offset":
			e.Offset = r.number(f)
		case "type":
			e.IsSpill = f.value == "spill-slot"
		case "stack-id":
			if f.value == "sgpr-spill" {
				e.ID = amdgpu.SGPRSpillStack
			}
		}
	}
	for _, e := range entries {
		if r.f.Stack == nil {
			r.f.Stack = map[amdgpu.StackSlot]amdgpu.StackObject{}
		}
		slot := slotFor(int(e.id))
		r.f.Stack[slot], r.stack = e.StackObject, append(r.stack, slot)
	}
}

func (r *reader) number(f field) int64 {
	value, err := strconv.ParseInt(f.value, 10, 64)
	if err != nil {
		r.failAt(f.start, "expected a number for %s, found %.40q", f.key, f.value)
	}
	return value
}

// looksLikeSSA decides as llc does where the text is silent: each virtual register is written once, and whole.
func (r *reader) looksLikeSSA() bool {
	written := make([]bool, r.f.NumVirtuals())
	for i := range r.insts {
		for _, o := range r.insts[i].Args {
			if reg := o.Reg(); reg.IsVirtual() && o.Is(amdgpu.Def) {
				if written[reg.Number()] || o.Sub != amdgpu.Whole {
					return false
				}
				written[reg.Number()] = true
			}
		}
	}
	return slices.Contains(written, true)
}
