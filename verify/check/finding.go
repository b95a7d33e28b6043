package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/internal/source"
)

// A Finding is one breach of a rule, with its places looked up, so that it outlives its input.
type Finding struct {
	Rule     *diag.Rule
	Severity diag.Severity
	Message  string
	Cure     string   // what to change, such as "insert `s_nop 4` before line 12"
	Insert   []string // the cure as assembly, where putting these lines directly before At is all that it takes
	Function string
	Target   string
	At       Label   // the instruction at fault; for a hazard, its consumer
	Related  []Label // the producer, then the branches on the path from it
	// Inst is the instruction at fault in a function that was given in memory, and nil for any other input.
	Inst *amdgpu.Inst
}

// A Label marks an instruction. One that comes from a macro has the place of the outermost call.
type Label struct {
	diag.Location
	InMacro   *diag.Location // the line of the macro that has the instruction; nil outside macros
	Mnemonic  string         // in lower case; for MIR, the name of the opcode
	Operand   string         // as assembly spells it; empty for the whole instruction
	Note      string         // such as "written here"
	InlineAsm bool
}

// locate shows built code as assembly, under the name of its function.
func (f subject) locate(pos diag.Pos, in *amdgpu.Inst) diag.Location {
	switch {
	case f.source != nil:
		return f.source.Locate(pos)
	case in == nil:
		return diag.Location{File: f.Name}
	}
	return diag.Location{File: f.Name, Text: asm.Format(f.Function, in)}
}

// A resolver looks up the places of one function's findings.
type resolver struct {
	subject
	sites map[diag.Pos]flow.Site // made for the first finding in a macro
}

func (r *resolver) resolve(f *pass.Finding) Finding {
	resolved := Finding{
		Rule: f.Rule, Severity: f.Severity, Message: f.Message, Insert: f.Insert,
		Function: r.Name, Target: r.Target.String(), At: r.label(f.At, f.Inst),
	}
	producer := f.Producer
	for _, l := range f.Related {
		resolved.Related, producer = append(resolved.Related, r.label(l, producer)), nil
	}
	if r.source == nil {
		resolved.Inst = f.Inst
	}
	resolved.Cure = withPlace(f.Cure, placeOf(resolved.At.Location))
	if resolved.At.InMacro != nil {
		r.adviseAtCall(f, &resolved)
	}
	return resolved
}

func (r *resolver) label(l diag.Label, in *amdgpu.Inst) Label {
	location := r.locate(l.Pos, in)
	label := Label{Location: location, Mnemonic: mnemonic(location, l.Opcode), Operand: l.Operand, Note: l.Text, InlineAsm: l.InlineAsm}
	if call, isInMacro := source.Call(location); isInMacro {
		label.Location, label.InMacro = call, new(location)
	}
	return label
}

// mnemonic prefers the word that users can search their code for. Which of two encodings it has makes no other pattern.
func mnemonic(l diag.Location, opcode string) string {
	word := source.FirstWord(l)
	if isMnemonic := strings.Contains(word, "_") && word[0] >= 'a'; !isMnemonic && opcode != fmt.Sprint(op.Invalid) {
		word = strings.ToLower(opcode)
	}
	return strings.TrimSuffix(strings.TrimSuffix(word, "_e32"), "_e64")
}

func placeOf(l diag.Location) string {
	switch {
	case l.InBinary():
		return fmt.Sprintf("address %#x", l.Address)
	case l.Line > 0:
		return fmt.Sprint("line ", l.Line)
	}
	return ""
}

// withPlace returns a cure with "this instruction" replaced by its place.
func withPlace(cure, place string) string {
	lead, rest, found := strings.Cut(cure, " this instruction")
	if !found || !strings.HasSuffix(lead, "before") && !strings.HasSuffix(lead, "after") {
		return cure
	}
	return lead + " " + cmp.Or(place, "this instruction") + rest
}
