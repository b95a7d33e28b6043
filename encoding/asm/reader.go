package asm

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/asm/internal/syntax"
	"github.com/siren/siren/encoding/internal/disasm"
)

// maxExpandedSites limits the instructions and labels that a source may have beyond what its size allows.
const maxExpandedSites = 4 << 20

// A reader lays out the code of a source, section by section.
type reader struct {
	*macro.Stream
	file *File

	stated      statements
	parser      *syntax.Parser         // for the current wave size; nil until the target is needed
	parsers     map[int]*syntax.Parser // by wave size
	firstTarget *amdgpu.Target
	ahead       *lookahead      // for firstTarget
	arena       amdgpu.Function // holds the operands

	premises
	headers           []*header
	sections          []*section
	sectionsByKey     map[sectionKey]*section
	current, previous *section
	stack             [][2]*section

	program
	faults
	suggestions map[string]string // for unknown mnemonics

	alignments map[diag.Pos]int // of labels
	symbols    map[string]*symbolInfo
	kernel     *kernel // whose descriptor is being read
	// The highest registers so far, which sources use to fill in their descriptors.
	nextFreeVGPR, nextFreeSGPR macro.Counter
}

// premises are what a reader is told beyond the options, or has learnt from an earlier reading.
type premises struct {
	assumed    statements
	starts     map[sectionKey]uint32 // of the subsections
	readsDebug bool
}

// A program is what a source has besides its sections.
type program struct {
	uses          []use
	gaps          []gap
	descriptors   []descriptor
	notes         []note
	idents        []string
	objectVersion int
	lines
}

// A reference is an operand that can be evaluated only at the end.
type reference struct {
	inst, operand int
	*macro.Closure
}

func newReader(text string, opts Options, known premises) *reader {
	r := &reader{
		premises: known, parsers: map[int]*syntax.Parser{}, sectionsByKey: map[sectionKey]*section{},
		faults: faults{isReported: map[string]bool{}}, suggestions: map[string]string{},
		alignments: map[diag.Pos]int{}, symbols: map[string]*symbolInfo{},
	}
	r.Stream = macro.NewStream(opts.Name, text, r)
	r.WorkingDir, r.IncludeDirs, r.Overlay = opts.WorkingDir, opts.IncludeDirs, opts.Overlay
	expected := min(r.NumLines(), len(text)/typicalLineLength) + 1
	r.file = &File{text: text, options: opts, reader: r, sources: r.Sources, sites: make([]site, 1, expected+1)}
	r.file.expressions, r.file.moreWords = map[diag.Pos]expression{}, map[diag.Pos][]macro.Place{}
	r.current = r.section(".text", "")
	r.current.mostAligned = wordSize
	r.current.insts = make([]amdgpu.Inst, 0, expected)
	r.nextFreeVGPR = r.NewCounter(".amdgcn.next_free_vgpr", ".kernel.vgpr_count")
	r.nextFreeSGPR = r.NewCounter(".amdgcn.next_free_sgpr", ".kernel.sgpr_count")
	for name, value := range opts.Defines {
		r.Set(name, value)
	}
	return r
}

const typicalLineLength = 16

func (r *reader) run() {
	r.Run()
	if r.ahead.stop(); r.isStopped {
		return
	}
	if r.kernel != nil {
		r.errs = append(r.errs, r.file.errorAt(r.kernel.pos, "this block has no .end_amdhsa_kernel"))
	}
	if r.decodeData(); r.Err != nil {
		r.Skip(macro.Fault{At: r.current.data.places[0], Cause: r.Err.Cause, Err: r.Cause(), Kind: expr.Fatal})
	}
}

func (r *reader) addSite(place macro.Place, kind siteKind, address uint32, size int) diag.Pos {
	f := r.file
	r.limit(0)
	f.sites = append(f.sites, site{place, kind, uint8(size), int32(r.current.number), address})
	return diag.Pos(len(f.sites) - 1)
}

// limit fails if the sites so far, with some more, are too many.
func (r *reader) limit(more int) {
	if f := r.file; len(f.sites)+more > maxExpandedSites+len(f.text)/typicalLineLength {
		r.Stopf(r.StatementStart(), "the source expands to more than the limit of %d instructions", maxExpandedSites)
	}
}

// Address implements [macro.Assembler].
func (r *reader) Address() expr.Value {
	s := r.current
	return expr.Value{N: int64(s.address), Section: s.number, Placed: true, Unknown: s.isSkipped}
}

// Label implements [macro.Assembler].
func (r *reader) Label(name string) expr.Value {
	s := r.current
	if !s.isCode {
		return r.Address()
	}
	r.decodeData()
	if wave := r.assumed.waves[name]; wave != 0 {
		r.useWave(wave)
	}
	if info := r.symbols[name]; info != nil && (info.isObject || info.isFunction) {
		s.inObject = info.isObject && !disasm.RunsOn(s.insts)
	}
	l := label{name: name, pos: r.addSite(r.Here(), labelSite, s.address, 0), index: len(s.insts)}
	r.file.sites[l.pos].End = r.Span(r.At, r.At).End
	if r.parser != nil {
		l.target = r.parser.Target()
	}
	if s.alignment > 0 {
		r.alignments[l.pos] = s.alignment
	}
	s.labels, s.alignment = append(s.labels, l), 0
	return r.Address()
}

// Statement implements [macro.Assembler].
func (r *reader) Statement(name string) {
	if name[0] == '.' {
		r.directive(strings.ToLower(name))
	} else {
		r.instruction(name)
	}
}

func (r *reader) instruction(name string) {
	place := r.Here()
	if r.parser == nil && r.target() == nil {
		return
	}
	s, t := r.current, r.parser.Target()
	s.isCode, s.inObject = true, false
	r.decodeData()
	if !t.IsKnown() { // the verifier says that none of this is checked
		r.At = len(r.Text)
		r.addMnemonic(&amdgpu.Inst{Op: op.Invalid}, place, needs{size: wordSize})
		return
	}
	if known := r.ahead.take(place, t, r.IsVerbatim()); len(known) > 0 {
		r.isAssembly = true
		for i := range known {
			place.Start, place.End = known[i].start, known[i].end
			r.addMnemonic(&amdgpu.Inst{Op: known[i].code, Args: known[i].args}, place, known[i].needs)
		}
		r.SkipTo(place.End)
		return
	}
	mentions := r.Mentions
	parsed := r.parser.Parse(name, &r.Scanner)
	if parsed == nil && r.Err == nil {
		r.FailAt(r.StatementStart(), "unknown mnemonic %.64q%s", name, r.suggest(strings.ToLower(name)))
		return
	}
	if r.isAssembly = true; parsed == nil {
		return
	}
	in := r.arena.NewInst(parsed.Op, parsed.Args...)
	if r.Mentions > mentions {
		in.Flags |= amdgpu.Symbolic
	}
	for _, d := range parsed.Deferred {
		s.references = append(s.references, reference{len(s.insts), d.Index, r.Capture(d.Text)})
	}
	r.addMnemonic(&in, place, needsOf(t, &in))
	for _, c := range parsed.Complaints {
		r.file.report(ruleFor(c.About), &in, c.Message)
	}
}

// suggest looks for a known mnemonic like another, which is slow.
func (r *reader) suggest(name string) string {
	const maxSuggestions = 200
	if _, isKnown := r.suggestions[name]; !isKnown && len(r.suggestions) < maxSuggestions {
		r.suggestions[name] = diag.Suggest(name, slices.Values(syntax.Mnemonics(r.parser.Target())))
	}
	return r.suggestions[name]
}

func (r *reader) addMnemonic(in *amdgpu.Inst, place macro.Place, n needs) {
	r.nextFreeVGPR.Raise(int(n.vgprs))
	r.nextFreeSGPR.Raise(int(n.sgprs))
	r.add(in, r.addSite(place, mnemonicSite, r.current.address, int(n.size)))
	r.current.address += uint32(n.size)
}

func (r *reader) add(in *amdgpu.Inst, pos diag.Pos) {
	in.Pos, r.current.alignment = pos, 0
	if r.InInlineAsm() {
		in.Flags |= amdgpu.InlineAsm
	}
	r.current.insts = append(r.current.insts, *in)
}

// needs is the bytes that an instruction takes, and one more than the highest registers that it names.
type needs struct{ size, vgprs, sgprs uint16 }

func needsOf(t *amdgpu.Target, in *amdgpu.Inst) needs {
	var vgprs, sgprs int // in units
	firstTTMP, _ := amdgpu.TTMP(0, 1).Units()
	firstVGPR, _ := amdgpu.VGPR(0, 1).Units()
	for i := range in.Args {
		switch first, end := in.Args[i].Reg().Units(); {
		case first >= firstVGPR:
			vgprs = max(vgprs, end-firstVGPR)
		case first < firstTTMP:
			sgprs = max(sgprs, end)
		}
	}
	return needs{uint16(max(t.Size(in), wordSize)), uint16(vgprs+1) / 2, uint16(sgprs+1) / 2}
}
