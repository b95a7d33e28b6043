// Package expr reads the words, numbers and expressions of one statement of assembly.
package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Scanner reads one statement, from which comments have been removed.
//
// The first failure is kept in Err and moves the scanner to the end, so callers need check only once.
type Scanner struct {
	Text  string
	At    int
	Scope Scope
	Err   *Error
	// OnSum, if set, is shown the operands of each addition and subtraction.
	OnSum func(left, right Value, subtracts bool)

	depth   int
	unknown string // the last name that had no value
}

// An Error is a fault at an offset in a statement.
type Error struct {
	At    int
	Cause string
	Kind  ErrorKind
}

// An ErrorKind says what a fault means for the rest of a source.
type ErrorKind uint8

// The kinds of error.
const (
	Malformed  ErrorKind = iota // only this statement is lost
	NoValue                     // it needs a symbol, as many others may
	Unfamiliar                  // it may be right for a later assembler
	Fatal                       // what follows cannot be made sense of
)

// Reset starts on another statement.
func (s *Scanner) Reset(text string) { s.Text, s.At, s.Err, s.depth = text, 0, nil, 0 }

// Failf records a fault at the current place.
func (s *Scanner) Failf(format string, args ...any) { s.FailAt(s.At, format, args...) }

// FailAt records a fault, unless there has been one.
func (s *Scanner) FailAt(at int, format string, args ...any) {
	if s.Err == nil {
		s.Err = &Error{At: at, Cause: fmt.Sprintf(format, args...)}
	}
	s.At = len(s.Text)
}

// Stopf records a fault after which there is no reading on.
func (s *Scanner) Stopf(at int, format string, args ...any) {
	s.FailAt(at, format, args...)
	s.Err.Kind = Fatal
}

// Expected records that something else than what belongs here comes next.
func (s *Scanner) Expected(what string) {
	if s.Done() {
		s.Failf("expected %s, but the line ends", what)
	} else {
		s.Failf("expected %s, but found %.24q", what, strings.TrimSpace(s.Text[s.At:]))
	}
}

// IsSpace reports whether c is white space within a line.
func IsSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// TrimEnd returns a line without the white space at its end, of which a comment leaves much.
func TrimEnd(line string) string {
	const blanks = "        "
	for line != "" && IsSpace(line[len(line)-1]) {
		if line = line[:len(line)-1]; strings.HasSuffix(line, blanks) {
			line = line[:len(line)-len(blanks)]
		}
	}
	return line
}

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }

// IsNameByte reports whether c may be part of a name.
func IsNameByte(c byte) bool { return nameBytes[c] == 'x' }

// nameBytes has an x for each of $ . 0-9 A-Z _ a-z.
const nameBytes = "" +
	"                                    x         x xxxxxxxxxx      " +
	" xxxxxxxxxxxxxxxxxxxxxxxxxx    x xxxxxxxxxxxxxxxxxxxxxxxxxx     " +
	"                                                                " +
	"                                                                "

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.At < len(s.Text); s.At++ {
		if c := s.Text[s.At]; !IsSpace(c) {
			return c
		}
	}
	return 0
}

// Done reports whether only white space is left.
func (s *Scanner) Done() bool { return s.Peek() == 0 && s.At == len(s.Text) }

// End requires that only white space is left.
func (s *Scanner) End() {
	if !s.Done() {
		s.Expected("the end of the line")
	}
}

// Accept skips c if it comes next.
func (s *Scanner) Accept(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.At++
	return true
}

// Expect skips c, which must come next.
func (s *Scanner) Expect(c byte) {
	if !s.Accept(c) {
		s.Expected(strconv.Quote(string(c)))
	}
}

// HasPrefix reports whether text comes next.
func (s *Scanner) HasPrefix(text string) bool {
	s.Peek()
	return strings.HasPrefix(s.Text[s.At:], text)
}

// Word reads a run of the bytes that names and numbers are made of. It is empty if none comes next.
func (s *Scanner) Word() string {
	s.Peek()
	rest, length := s.Text[s.At:], 0
	for length < len(rest) && IsNameByte(rest[length]) {
		length++
	}
	s.At += length
	return rest[:length]
}

// Call skips a name and an opening parenthesis if they come next.
func (s *Scanner) Call(name string) bool {
	start := s.At
	if s.Peek(); len(s.Text)-s.At > len(name) && strings.EqualFold(s.Text[s.At:][:len(name)], name) {
		if s.At += len(name); s.Accept('(') {
			return true
		}
	}
	s.At = start
	return false
}

// Name reads a symbol's name, plain or in quotes.
func (s *Scanner) Name() string {
	if s.Peek() == '"' {
		return s.Quoted()
	}
	name := s.Word()
	if name == "" {
		s.Expected("a name")
	}
	return name
}

// QuoteEnd returns the offset after the string that starts at text[start], or else the end of its line.
func QuoteEnd(text string, start int) (end int, isClosed bool) {
	for end = start + 1; end < len(text) && text[end] != '\n' && text[end] != '\r'; end++ {
		switch text[end] {
		case '\\':
			end++
		case '"':
			return end + 1, true
		}
	}
	return min(end, len(text)), false
}

// Quoted reads a string and returns what stands between its quotes.
func (s *Scanner) Quoted() string {
	if s.Peek() != '"' {
		s.Expected("a string in quotes")
		return ""
	}
	start := s.At
	end, isClosed := QuoteEnd(s.Text, start)
	if !isClosed {
		s.Failf("this string has no closing quote")
		return ""
	}
	s.At = end
	return s.Text[start+1 : end-1]
}

// Rest reads all that is left.
func (s *Scanner) Rest() string {
	rest := strings.TrimSpace(s.Text[s.At:])
	s.At = len(s.Text)
	return rest
}

// Float reads a number if one with a point or an exponent comes next.
func (s *Scanner) Float() (float64, bool) {
	if c := s.Peek(); !IsDigit(c) && (c != '.' || s.At+1 == len(s.Text) || !IsDigit(s.Text[s.At+1])) {
		return 0, false
	}
	start := s.At
	word := s.Word()
	exponent := byte('e')
	if len(word) > 1 && word[1]|0x20 == 'x' {
		exponent = 'p'
	}
	if word[len(word)-1]|0x20 == exponent && (s.Accept('-') || s.Accept('+')) {
		s.Word()
	}
	if slices.ContainsFunc([]byte(word), func(c byte) bool { return c == '.' || c|0x20 == exponent }) {
		if value, err := strconv.ParseFloat(s.Text[start:s.At], 64); err == nil {
			return value, true
		}
	}
	s.At = start
	return 0, false
}
