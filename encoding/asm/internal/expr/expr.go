package expr

import (
	"math"
	"strconv"
	"strings"
)

// A Value is the result of an expression.
type Value struct {
	N       int64
	Section int  // if not 0, N is an address in this section
	Placed  bool // whether N depends on where code was placed
	Unknown bool // whether only later text or the linker can tell
}

// IsConstant reports whether the value is a number that is known now and that no insertion changes.
func (v Value) IsConstant() bool { return !v.Placed && !v.Unknown }

// IsNumber reports whether the value is known and is not an address.
func (v Value) IsNumber() bool { return v.Section == 0 && !v.Unknown }

// A Scope gives names their values. It also gets "." and references to numbered labels, such as "1f".
type Scope interface {
	Lookup(name string) Value
}

const maxDepth, sumPrecedence = 256, 4

// Expression reads an expression with the operators, precedences and truth values of the GNU assembler.
func (s *Scanner) Expression() Value { return s.binary(1) }

// Int reads an expression whose value must be known.
func (s *Scanner) Int() int64 {
	s.Peek()
	start := s.At
	s.unknown = ""
	switch v := s.Expression(); {
	case v.IsNumber():
		return v.N
	case s.unknown != "":
		s.failForLackOf(start, s.unknown)
	default:
		s.FailAt(start, "expected a number, but this depends on an address")
	}
	return 0
}

// IntIn reads an expression whose value must lie in a closed range.
func (s *Scanner) IntIn(low, high int64) int64 {
	s.Peek()
	start := s.At
	n := s.Int()
	if n < low || n > high {
		s.FailAt(start, "expected a value from %d to %d, but found %d", low, high, n)
		return low
	}
	return n
}

// operator returns the binary operator that comes next, or a precedence of 0.
func (s *Scanner) operator() (operator string, precedence int) {
	c := s.Peek()
	if c == 0 || c == ',' {
		return "", 0
	}
	switch pair := s.Text[s.At:min(s.At+2, len(s.Text))]; pair {
	case "||":
		return pair, 1
	case "&&":
		return pair, 2
	case "==", "!=", "<>", "<=", ">=":
		return pair, 3
	case "<<", ">>":
		return pair, 6
	}
	switch c {
	case '<', '>':
		precedence = 3
	case '+', '-':
		precedence = sumPrecedence
	case '|', '^', '&', '!':
		precedence = 5
	case '*', '/', '%':
		precedence = 6
	}
	return s.Text[s.At : s.At+1], precedence
}

func (s *Scanner) binary(least int) Value {
	left := s.Primary()
	for {
		operator, precedence := s.operator()
		if precedence < least {
			return left
		}
		at := s.At
		s.At += len(operator)
		right := s.binary(precedence + 1)
		if (operator == "/" || operator == "%") && right.N == 0 {
			if !right.Unknown {
				s.FailAt(at, "division by zero")
			}
			right.N = 1
		}
		if s.OnSum != nil && precedence == sumPrecedence {
			s.OnSum(left, right, operator == "-")
		}
		left = combine(operator, left, right)
	}
}

func combine(operator string, a, b Value) Value {
	v := Value{N: arithmetic(operator, a.N, b.N), Placed: a.Placed || b.Placed, Unknown: a.Unknown || b.Unknown}
	switch {
	case operator == "+" && (a.Section == 0 || b.Section == 0):
		v.Section = a.Section + b.Section
	case operator == "-" && b.Section == 0:
		v.Section = a.Section
	case a.Section != b.Section, a.Section != 0 && operator != "-":
		v.Unknown = true
	}
	return v
}

func arithmetic(operator string, a, b int64) int64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "%":
		return a % b
	case "<<":
		return a << (b & 63)
	case ">>":
		return int64(uint64(a) >> (b & 63))
	case "|":
		return a | b
	case "^":
		return a ^ b
	case "&":
		return a & b
	case "!":
		return a | ^b
	case "&&":
		return truth(a != 0 && b != 0)
	case "||":
		return truth(a != 0 || b != 0)
	case "==":
		return -truth(a == b)
	case "<":
		return -truth(a < b)
	case "<=":
		return -truth(a <= b)
	case ">":
		return -truth(a > b)
	case ">=":
		return -truth(a >= b)
	}
	return -truth(a != b)
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// Primary reads an expression that has no binary operator outside brackets.
func (s *Scanner) Primary() Value {
	if s.depth++; s.depth > maxDepth {
		s.Failf("this expression is nested more than %d deep", maxDepth)
	}
	v := s.primary()
	s.depth--
	return v
}

func (s *Scanner) primary() Value {
	switch c := s.Peek(); {
	case IsDigit(c):
		return s.number()
	case IsNameByte(c), c == '"':
		return s.symbol()
	case c == '\'':
		return s.character()
	case s.Accept('('):
		return s.upTo(')')
	case s.Accept('['):
		return s.upTo(']')
	case s.Accept('+'):
		return s.Primary()
	case s.Accept('-'):
		return combine("-", Value{}, s.Primary())
	case s.Accept('~'):
		return combine("!", Value{}, s.Primary())
	case s.Accept('!'):
		return combine("-", Value{}, combine("==", Value{}, s.Primary()))
	}
	s.Expected("an expression")
	return Value{}
}

func (s *Scanner) upTo(closer byte) Value {
	v := s.Expression()
	s.Expect(closer)
	return v
}

// SmallNumber returns the value of up to nine decimal digits.
func SmallNumber(digits string) (n int, ok bool) {
	for i := range len(digits) {
		if !IsDigit(digits[i]) {
			return 0, false
		}
		n = 10*n + int(digits[i]-'0')
	}
	return n, digits != "" && len(digits) <= 9
}

// Integer returns the value of a word that is a decimal, hexadecimal, octal or binary integer.
func Integer(word string) (int64, bool) {
	if n, ok := SmallNumber(word); ok && (word[0] != '0' || n == 0) {
		return int64(n), true
	}
	if word == "" || !IsDigit(word[0]) {
		return 0, false
	}
	if n, ok := smallHex(word); ok {
		return n, true
	}
	if strings.Contains(word, ".") { // a float, whose error would take long to make
		return 0, false
	}
	n, err := strconv.ParseUint(word, 0, 64)
	return int64(n), err == nil
}

// smallHex takes no branch for a digit, since digits and letters come in no order that can be predicted.
func smallHex(word string) (n int64, ok bool) {
	digits, ok := strings.CutPrefix(word, "0x")
	var all byte
	for i := range len(digits) {
		value := hexValues[digits[i]%128] | digits[i]&128
		n, all = n<<4|int64(value&0xf), all|value
	}
	return n, ok && all < ' ' && digits != "" && len(digits) <= 16
}

// hexValues has the value of each of 0-9 and a-f, and else a space.
const hexValues = "" +
	"                                                \x00\x01\x02\x03\x04\x05\x06\x07\x08\x09      " +
	"                                 \x0a\x0b\x0c\x0d\x0e\x0f                         "

// isLabelReference reports whether a word refers to a numbered label, as "1f" and "1b" do.
func isLabelReference(word string) bool {
	if !strings.HasSuffix(word, "f") && !strings.HasSuffix(word, "b") {
		return false
	}
	_, ok := SmallNumber(word[:len(word)-1])
	return ok
}

func (s *Scanner) number() Value {
	start := s.At
	word := s.Word()
	digits := word
	for digits[len(digits)-1]|0x20 == 'u' || digits[len(digits)-1]|0x20 == 'l' {
		digits = digits[:len(digits)-1]
	}
	if n, ok := Integer(digits); ok {
		return Value{N: n}
	}
	if isLabelReference(word) {
		return s.Scope.Lookup(word)
	}
	s.At = start
	value, ok := s.Float()
	if !ok {
		s.Failf("%.24q is not a number of at most 64 bits", word)
	}
	return Value{N: int64(math.Float64bits(value))}
}

func (s *Scanner) character() Value {
	value, _, rest, err := strconv.UnquoteChar(s.Text[s.At+1:], '\'')
	if err != nil {
		s.Expected("a character in quotes")
		return Value{}
	}
	s.At = len(s.Text) - len(rest)
	s.Expect('\'')
	return Value{N: int64(value)}
}
