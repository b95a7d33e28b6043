package macro

import (
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A Fault is a statement that could not be read.
type Fault struct {
	Statement Place
	At        Place // within it
	Cause     string
	Err       error // behind Cause, if it came from elsewhere
	Kind      expr.ErrorKind
	MayBeCode bool // whether it is neither a directive nor an assignment
}

// maxFaults is far more bad lines than anyone reads.
const maxFaults = 100_000

// Run reads the source to its end or to a fatal fault. The assembler hears of each fault.
func (s *Stream) Run() {
	for s.Recover(); len(s.cursors) > 0; s.Recover() {
		if s.nextLine() {
			s.statements()
		} else {
			s.leave()
		}
	}
}

// Recover hands the recorded fault to the assembler, if there is one, and forgets it.
func (s *Stream) Recover() {
	if s.Err != nil {
		s.handOver()
	}
}

func (s *Stream) handOver() {
	statement := expr.Scanner{Text: s.Text[min(s.start, len(s.Text)):]}
	isDirective := strings.HasPrefix(statement.Word(), ".") || statement.Peek() == '='
	fault := Fault{s.Here(), s.Span(s.Err.At, s.Err.At), s.Err.Cause, s.cause, s.Err.Kind, !isDirective}
	if s.faults++; s.faults > maxFaults {
		fault.Cause, fault.Kind = "there are too many bad lines to read on", expr.Fatal
	}
	s.Err, s.cause = nil, nil
	if fault.Kind == expr.Fatal {
		s.cursors = nil
	}
	s.assembler.Skip(fault)
}

// Fail records an error in the current statement, after which there is no reading on.
func (s *Stream) Fail(err error) {
	if s.Err == nil {
		s.cause = err
	}
	s.Stopf(s.start, "%v", err)
}

// failIn records a fault at a place other than the current line.
func (s *Stream) failIn(p Place, format string, args ...any) {
	s.line, s.start, s.Text = p, 0, s.TextAt(p)
	s.FailAt(0, format, args...)
}

// needValues ends the reading where a missing value decides which text comes next.
func (s *Stream) needValues() {
	if s.Err != nil && s.Err.Kind == expr.NoValue {
		s.Err.Kind = expr.Fatal
	}
}

// Closes reports whether a later line of the current file or expansion starts with a directive.
func (s *Stream) Closes(directive string) bool {
	c := s.cursors[len(s.cursors)-1]
	rest := s.frames[c.frame].text[c.at:]
	s.charge(len(rest) / minCharge)
	return strings.Contains(rest, directive)
}

// Cause returns the error behind the recorded fault, if it came from elsewhere.
func (s *Stream) Cause() error { return s.cause }
