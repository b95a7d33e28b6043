// Package macro runs the language around the instructions: comments, symbols, conditionals, macros, repetitions and
// includes. What is left, it hands to an assembler one statement at a time.
package macro

import (
	"slices"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// Limits, far above what real sources need.
const (
	MaxFileSize  = 256 << 20
	maxNesting   = 256
	maxExpansion = 256 << 20 // bytes of text from macros, repetitions and includes
	minCharge    = 64        // what even an empty expansion counts for
)

// An Assembler takes the statements that are not the macro language's own.
type Assembler interface {
	expr.Functions
	// Label defines a label at the current place, and returns its address.
	Label(name string) expr.Value
	// Statement reads the rest of an instruction or a directive from the stream.
	Statement(name string)
	// Address returns the value of ".".
	Address() expr.Value
	// Predefined returns the value of a symbol that the source need not define.
	Predefined(name string) (int64, bool)
	// Skip takes note of a statement that could not be read.
	Skip(Fault)
	// Assign takes note of a symbol that has been set to more than a constant.
	Assign(name string, value *Closure)
}

// A Stream is a run through a source. Its scanner stands in the current statement.
type Stream struct {
	expr.Scanner
	*Sources
	WorkingDir  string // empty for that of the process
	IncludeDirs []string
	Overlay     func(path string) (text string, found bool) // may be nil
	// Trace, if set, collects the source as it is after expansion.
	Trace *strings.Builder

	assembler Assembler
	cursors   []cursor // the innermost is last
	line      Place
	start     int   // of the statement in its line
	pinned    int   // how many frames something refers to
	cause     error // behind Err, if it came from elsewhere
	expanded  int
	faults    int
	files     map[string]*file

	symbols
	conditions []condition
	macros     map[string]*definition
	calls      int
	isAltMacro bool
}

// A cursor is how far a frame has been read.
type cursor struct {
	frame, at  int
	conditions int    // how many were open at its start
	next       func() // starts the next round of a repetition
}

// NewStream returns a stream at the start of a source.
func NewStream(name, text string, assembler Assembler) *Stream {
	const bytesPerSymbol = 512 // in a compiler's output
	s := &Stream{
		Sources: &Sources{}, assembler: assembler, pinned: 1,
		files: map[string]*file{}, macros: map[string]*definition{}, symbols: symbols{byName: make(map[string]*symbol, len(text)/bytesPerSymbol)},
	}
	s.Scope = s
	s.enterFile(newFile(name, text))
	return s
}

// Span returns the place of a part of the current line.
func (s *Stream) Span(start, end int) Place {
	s.pinned = len(s.frames)
	return Place{s.line.frame, s.line.Start + int32(start), s.line.Start + int32(end)}
}

// Here returns the place of the current statement.
func (s *Stream) Here() Place {
	s.pinned = len(s.frames)
	return s.here()
}

// StatementStart returns the offset of the current statement in its line.
func (s *Stream) StatementStart() int { return s.start }

func (s *Stream) here() Place {
	end := max(len(expr.TrimEnd(s.Text)), min(s.start, len(s.Text)))
	return Place{s.line.frame, s.line.Start + int32(s.start), s.line.Start + int32(end)}
}

// InInlineAsm reports whether a compiler copied the current statement from inline assembly.
func (s *Stream) InInlineAsm() bool {
	marks := s.frames[0].file.inlineAsm
	if len(marks) == 0 {
		return false
	}
	before, _ := slices.BinarySearch(marks, int(s.Root(s.line).Start))
	return before%2 == 1
}

// IsVerbatim reports whether the stream would hand on each instruction of the input as it stands, with nothing to note.
func (s *Stream) IsVerbatim() bool {
	return len(s.macros) == 0 && s.Trace == nil && len(s.frames[0].file.inlineAsm) == 0
}

// SkipTo leaves out what lies between the current line and an offset in its frame.
func (s *Stream) SkipTo(offset int32) {
	c := &s.cursors[len(s.cursors)-1]
	c.at = max(c.at, int(offset))
}

// nextLine moves to the next line of the innermost frame, if it has one.
func (s *Stream) nextLine() bool {
	c := &s.cursors[len(s.cursors)-1]
	rest := s.frames[c.frame].text[c.at:]
	if rest == "" {
		return false
	}
	length, next := strings.IndexByte(rest, '\n'), 1
	if length < 0 {
		length, next = len(rest), 0
	}
	s.line, s.start = Place{int32(c.frame), int32(c.at), int32(c.at + length)}, 0
	s.Reset(expr.TrimEnd(rest[:length]))
	c.at += length + next
	return true
}

func (s *Stream) enter(f frame, next func()) {
	if len(s.cursors) > maxNesting {
		s.Stopf(s.start, "macros and includes are nested more than %d deep: does one call itself without end?", maxNesting)
	}
	if len(s.cursors) > 0 {
		s.charge(len(f.text))
	}
	s.frames = append(s.frames, f)
	s.cursors = append(s.cursors, cursor{frame: len(s.frames) - 1, conditions: len(s.conditions), next: next})
}

func (s *Stream) charge(bytes int) {
	if s.expanded += max(bytes, minCharge); s.expanded > maxExpansion {
		s.Stopf(s.start, "the source expands to more than the limit of %d MiB", maxExpansion>>20)
	}
}

func (s *Stream) enterFile(f *file) {
	s.enter(frame{text: f.code, file: f, caller: s.here()}, nil)
	if f.openComment >= 0 {
		s.failIn(Place{frame: int32(len(s.frames) - 1), Start: int32(f.openComment), End: int32(f.openComment)}, "this comment is never closed")
	}
}

func (s *Stream) leave() {
	c := s.cursors[len(s.cursors)-1]
	f := s.frames[c.frame]
	if len(s.conditions) > c.conditions && (f.file == nil || c.frame == 0) {
		s.failIn(s.conditions[len(s.conditions)-1].place, "this conditional has no .endif")
		s.conditions = s.conditions[:c.conditions]
		return
	}
	s.cursors = s.cursors[:len(s.cursors)-1]
	// Most expansions only compute, and need not be remembered.
	if c.frame >= s.pinned && len(s.conditions) <= c.conditions {
		s.frames = s.frames[:c.frame]
	}
	if s.line, s.start = f.caller, 0; c.next != nil {
		s.Reset(s.TextAt(f.caller))
		c.next()
	}
}

// statements runs the labels and the statement of a line.
func (s *Stream) statements() {
	for !s.Done() {
		s.start = s.At
		if s.isSkipping() {
			s.conditional(strings.ToLower(s.Word()))
			return
		}
		name := s.Word()
		if name == "" && s.Peek() == '"' {
			name = s.Quoted()
		}
		switch c := s.Peek(); {
		case name == "":
			s.Expected("an instruction, a directive or a label")
		case c == ':':
			s.At++
			s.trace(s.Text[s.start:s.At])
			s.DefineLabel(name)
			s.Recover()
			continue
		case c == '=' && !s.HasPrefix("=="):
			s.At++
			s.trace(s.Text[s.start:])
			s.assign(name)
		default:
			s.statement(name)
		}
		return
	}
}

func (s *Stream) statement(name string) {
	if m := s.macros[name]; m != nil {
		s.call(m)
		return
	}
	if name[0] == '.' && s.directive(strings.ToLower(name)) {
		return
	}
	if s.Trace != nil {
		s.trace(s.pragmas(s.line), "\t", s.Text[s.start:])
	}
	s.assembler.Statement(name)
}

func (s *Stream) trace(parts ...string) {
	if s.Trace != nil {
		s.Trace.WriteString(strings.TrimRight(strings.ReplaceAll(strings.Join(parts, ""), string(joinedLine), " "), " \t\r") + "\n")
	}
}

// directive runs a directive if it belongs to the macro language.
func (s *Stream) directive(name string) bool {
	switch name {
	case ".set", ".equ", ".equiv":
		s.trace(s.Text[s.start:])
		symbol := s.Name()
		if s.Expect(','); name == ".equiv" && s.isDefined(symbol) {
			s.FailAt(s.start, "%s is already defined", symbol)
		} else {
			s.assign(symbol)
		}
	case ".macro":
		s.define()
	case ".purgem":
		delete(s.macros, s.Name())
	case ".exitm":
		s.exit()
	case ".altmacro", ".noaltmacro":
		s.isAltMacro = name == ".altmacro"
	case ".rept", ".rep":
		s.repeat()
	case ".irp", ".irpc":
		s.iterate(name == ".irpc")
	case ".endm", ".endmacro":
		s.exit()
	case ".endr":
		s.FailAt(s.start, ".endr without .rept or .irp")
	case ".include":
		s.include()
	case ".error", ".err", ".abort":
		s.Stopf(s.start, "the source stops with %s %s", name, s.Rest())
	case ".end":
		s.cursors = nil
	default:
		return s.conditional(name)
	}
	return true
}

// Block calls line for each line up to a closing directive, with the scanner at its start and no directive in effect.
func (s *Stream) Block(closing string, line func()) {
	opening := s.Here()
	for s.Recover(); len(s.cursors) > 0; s.Recover() {
		if !s.nextLine() {
			s.failIn(opening, "this block has no %s", closing)
			return
		}
		s.trace(s.Text)
		if strings.EqualFold(s.Word(), closing) {
			return
		}
		s.At = 0
		line()
	}
}
