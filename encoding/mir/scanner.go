package mir

import (
	"strconv"
	"strings"
)

// A scanner reads one line of a body. Its first error sticks, and ends the line.
type scanner struct {
	src  *source
	rest string // what is left of the line's code
	end  int    // the offset at which rest ends
	err  error
}

func (s *scanner) begin(l line) {
	s.rest, _ = cutComment(l.text)
	s.end = l.first + len(s.rest)
	s.advance(0)
}

// cutComment splits a line after its code.
func cutComment(text string) (code, comment string) {
	end := strings.IndexByte(text, ';')
	if end < 0 {
		return text, ""
	}
	quoted := false
	for end = 0; end < len(text) && (quoted || text[end] != ';'); end++ {
		quoted = quoted != (text[end] == '"')
	}
	code = strings.TrimRight(text[:end], " \t")
	return code, text[len(code):]
}

func (s *scanner) offset() int { return s.end - len(s.rest) }

func (s *scanner) failAt(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = s.src.errorAt(offset, format, args...)
	}
	s.rest = ""
}

// expected fails, and says what stands in the place of what should.
func (s *scanner) expected(what string) {
	if s.rest == "" {
		s.failAt(s.offset(), "expected %s, but the line ends", what)
	} else {
		s.failAt(s.offset(), "expected %s, found %.40q", what, s.rest)
	}
}

// advance skips some bytes, and then any blanks and /* comments */.
func (s *scanner) advance(count int) {
	rest := s.rest
	for count < len(rest) && isBlank(rest[count]) {
		count++
	}
	if s.rest = rest[count:]; count < len(rest) && rest[count] == '/' {
		s.skipComments()
	}
}

func (s *scanner) skipComments() {
	for strings.HasPrefix(s.rest, "/*") {
		_, after, closed := strings.Cut(s.rest, "*/")
		if !closed {
			s.expected("a closed comment")
		}
		s.rest = strings.TrimLeft(after, " \t")
	}
}

func (s *scanner) peek() byte {
	if s.rest == "" {
		return 0
	}
	return s.rest[0]
}

func (s *scanner) at(prefix string) bool { return strings.HasPrefix(s.rest, prefix) }

func (s *scanner) accept(prefix string) bool {
	found := s.at(prefix)
	if found {
		s.advance(len(prefix))
	}
	return found
}

func (s *scanner) acceptByte(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.advance(1)
	return true
}

func (s *scanner) expect(prefix string) {
	if !s.accept(prefix) {
		s.expected(strconv.Quote(prefix))
	}
}

func (s *scanner) expectEnd() {
	if s.rest != "" {
		s.expected("the end of the line")
	}
}

func (s *scanner) take(count int) string {
	text := s.rest[:count]
	s.advance(count)
	return text
}

// since returns the text from an offset to the last thing read.
func (s *scanner) since(start int) string {
	return strings.TrimRight(s.src.text[start:s.offset()], " \t")
}

func isWordByte(c byte) bool {
	return wordBytes[c] == 'x'
}

// wordBytes has an x for each of $ - 0-9 A-Z _ a-z.
const wordBytes = "" +
	"                                    x        x  xxxxxxxxxx      " +
	" xxxxxxxxxxxxxxxxxxxxxxxxxx    x xxxxxxxxxxxxxxxxxxxxxxxxxx     " +
	"                                                                " +
	"                                                                "

// leadingNumber returns the value and the length of a text's first word, if that is a short decimal number.
func leadingNumber(text string) (value int64, length int) {
	const mostDigits = 18
	for ; length < len(text) && isDigit(text[length]); length++ {
		value = 10*value + int64(text[length]-'0')
	}
	if length > mostDigits || length < len(text) && isWordByte(text[length]) {
		return 0, 0
	}
	return value, length
}

// peekWord returns the keyword, opcode or register name that comes next.
func (s *scanner) peekWord() string { return leadingWord(s.rest) }

func leadingWord(text string) string {
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return text[:end]
}

func (s *scanner) word() string { return s.take(len(s.peekWord())) }

// name reads a name of LLVM IR, which may hold dots and quotes, with its sigil.
func (s *scanner) name() string {
	end, quoted := min(1, len(s.rest)), false
	for ; end < len(s.rest); end++ {
		c := s.rest[end]
		if quoted = quoted != (c == '"'); !quoted && c != '"' && c != '.' && !isWordByte(c) {
			break
		}
	}
	if quoted {
		s.expected("a closed string")
		return ""
	}
	return s.take(end)
}

// integer reads a number of 64 bits, signed or not.
func (s *scanner) integer() int64 {
	if value, length := leadingNumber(s.rest); length > 0 {
		s.advance(length)
		return value
	}
	text, base := s.peekWord(), 10
	if strings.Contains(text, "0x") {
		base = 0
	}
	value, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		unsigned, err := strconv.ParseUint(text, base, 64)
		if err != nil {
			s.expected("an integer of at most 64 bits")
			return 0
		}
		value = int64(unsigned)
	}
	s.advance(len(text))
	return value
}

// displacement reads the "+ 4" that may follow an address.
func (s *scanner) displacement() int64 {
	switch {
	case s.accept("+"):
		return s.integer()
	case s.accept("-"):
		return -s.integer()
	}
	return 0
}

// balanced reads up to one of the given bytes, or an unmatched closing bracket, outside quotes and brackets.
func (s *scanner) balanced(stops string) string {
	depth, quote, end := 0, byte(0), 0
	for ; end < len(s.rest); end++ {
		switch c := s.rest[end]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case depth == 0 && (c == ')' || c == '>' || strings.IndexByte(stops, c) >= 0):
			return strings.TrimRight(s.take(end), " \t")
		case c == '"' || c == '`':
			quote = c
		case c == '(' || c == '<':
			depth++
		case c == ')' || c == '>':
			depth--
		}
	}
	text := s.take(end)
	if depth != 0 || quote != 0 {
		s.expected("a closing bracket or quote")
	}
	return text
}

// enclosed reads what stands between parentheses.
func (s *scanner) enclosed() string {
	s.expect("(")
	text := s.balanced("")
	s.expect(")")
	return text
}
