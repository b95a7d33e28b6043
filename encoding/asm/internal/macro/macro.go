package macro

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A definition is a macro, or the body of a repetition.
type definition struct {
	name       string
	parameters []parameter
	body       Place
	uses       int
}

type parameter struct {
	name, fallback       string
	isRequired, isVararg bool
}

func (m *definition) index(name string) int {
	return slices.IndexFunc(m.parameters, func(p parameter) bool { return p.name == name })
}

func (s *Stream) define() {
	m := &definition{name: s.Name()}
	for s.Accept(','); !s.Done(); s.Accept(',') {
		p := parameter{name: s.Name()}
		if s.Accept(':') {
			at := s.At
			qualifier := s.Word()
			if p.isRequired, p.isVararg = qualifier == "req", qualifier == "vararg"; !p.isRequired && !p.isVararg {
				s.FailAt(at, "expected req or vararg")
			}
		}
		if s.Accept('=') {
			p.fallback = s.argument()
		}
		m.parameters = append(m.parameters, p)
	}
	if s.macros[m.name] != nil {
		s.FailAt(s.start, "the macro %s is already defined", m.name)
	} else {
		s.macros[m.name] = m
	}
	m.body, _ = s.body([]string{".macro"}, []string{".endm", ".endmacro"})
	s.pinned = len(s.frames)
}

// body skips to the directive that closes the current one. It returns the lines between, and the whole.
func (s *Stream) body(opening, closing []string) (body, whole Place) {
	whole = s.here()
	s.needValues()
	if s.Recover(); len(s.cursors) == 0 {
		return Place{}, whole
	}
	body = Place{frame: whole.frame, Start: int32(s.cursors[len(s.cursors)-1].at)}
	for depth := 1; s.Err == nil; {
		if !s.nextLine() {
			s.failIn(whole, "this %s has no %s", opening[0], closing[0])
			break
		}
		word := strings.ToLower(s.Word())
		if slices.Contains(opening, word) {
			depth++
		} else if slices.Contains(closing, word) {
			if depth--; depth == 0 {
				body.End, whole.End = s.line.Start, s.line.Start+int32(s.At)
				return body, whole
			}
		}
	}
	return Place{}, whole
}

func (s *Stream) call(m *definition) {
	args := make([]string, len(m.parameters))
	for position := 0; !s.Done(); position++ {
		start := s.At
		if name := s.Word(); name != "" && s.Peek() == '=' && !s.HasPrefix("==") {
			s.At++
			if position = m.index(name); position < 0 {
				s.FailAt(start, "the macro %s has no parameter %s", m.name, name)
				return
			}
		} else {
			s.At = start
		}
		switch {
		case position >= len(args):
			s.FailAt(start, "too many arguments: the macro %s has %d parameters", m.name, len(args))
		case m.parameters[position].isVararg:
			args[position] = s.Rest()
		default:
			args[position] = s.argument()
		}
		s.Accept(',')
	}
	for i, p := range m.parameters {
		if args[i] == "" && p.isRequired {
			s.FailAt(s.start, "the macro %s needs a value for %s", m.name, p.name)
		}
		if args[i] == "" {
			args[i] = p.fallback
		}
	}
	if s.Err == nil {
		s.enter(frame{text: s.expand(m, args), origin: m.body, caller: s.here()}, nil)
	}
	s.calls++
}

// argument reads up to a comma, or to a space that has no operator beside it. Parentheses and quotes protect both.
func (s *Stream) argument() string {
	if s.isAltMacro && s.Accept('%') {
		return strconv.FormatInt(s.Int(), 10)
	}
	if s.isAltMacro && s.Peek() == '<' && strings.Contains(s.Text[s.At:], ">") {
		return s.bracketed()
	}
	isOperator := func(c byte) bool { return strings.IndexByte("+-~/*=|^&!<>", c) >= 0 }
	var text []byte
	for depth := 0; s.At < len(s.Text); {
		switch c := s.Text[s.At]; {
		case depth == 0 && c == ',':
			return string(text)
		case depth == 0 && expr.IsSpace(c):
			if next := s.Peek(); len(text) > 0 && !isOperator(next) && !isOperator(text[len(text)-1]) {
				return string(text)
			}
			continue
		case c == '"':
			text = append(text, s.Quoted()...)
			continue
		case c == '(':
			depth++
		case c == ')':
			depth = max(depth-1, 0)
		}
		text = append(text, s.Text[s.At])
		s.At++
	}
	return string(text)
}

// bracketed reads a string of .altmacro: <text>, in which ! protects the next character.
func (s *Stream) bracketed() string {
	var text []byte
	for s.At++; s.At < len(s.Text) && s.Text[s.At] != '>'; s.At++ {
		if s.Text[s.At] == '!' && s.At+1 < len(s.Text) {
			s.At++
		}
		text = append(text, s.Text[s.At])
	}
	s.Expect('>')
	return string(text)
}

// expand returns a body with the arguments in it.
func (s *Stream) expand(m *definition, args []string) string {
	defer func() { m.uses++ }()
	body := s.TextAt(m.body)
	takesBareNames := s.isAltMacro && len(args) > 0
	if !takesBareNames && !strings.Contains(body, `\`) {
		return body
	}
	var text strings.Builder
	text.Grow(len(body) + len(body)/8)
	for body != "" && text.Len() <= maxExpansion {
		plain := strings.IndexByte(body, '\\')
		if takesBareNames {
			plain = strings.IndexFunc(body, func(c rune) bool { return c == '\\' || c < 0x80 && expr.IsNameByte(byte(c)) })
		}
		if plain < 0 {
			plain = len(body)
		}
		replacement, length := s.substitute(m, args, body[plain:])
		text.WriteString(body[:plain])
		text.WriteString(replacement)
		body = body[plain+length:]
	}
	return text.String()
}

// substitute returns what the start of a text stands for, and how long that start is.
func (s *Stream) substitute(m *definition, args []string, text string) (replacement string, length int) {
	switch {
	case strings.HasPrefix(text, `\()`):
		return "", len(`\()`)
	case strings.HasPrefix(text, `\@`):
		return strconv.Itoa(s.calls), len(`\@`)
	case strings.HasPrefix(text, `\+`):
		return strconv.Itoa(m.uses), len(`\+`)
	}
	start := len(text) - len(strings.TrimPrefix(text, `\`))
	for length = start; length < len(text) && expr.IsNameByte(text[length]); {
		length++
	}
	i := m.index(text[start:length])
	if i < 0 {
		return text[:length], length
	}
	if s.isAltMacro && strings.HasPrefix(text[length:], "&") {
		length++
	}
	return strings.ReplaceAll(args[i], string(joinedLine), " "), length
}

// exit leaves the innermost expansion.
func (s *Stream) exit() {
	c := &s.cursors[len(s.cursors)-1]
	if s.frames[c.frame].file != nil {
		s.FailAt(s.start, "%s outside a macro", s.Text[s.start:s.At])
		return
	}
	c.at, c.next = len(s.frames[c.frame].text), nil
	s.conditions = s.conditions[:min(c.conditions, len(s.conditions))]
}

func (s *Stream) repeat() {
	count := s.IntIn(0, math.MaxInt64)
	s.End()
	s.loop(&definition{}, count, func(int) []string { return nil })
}

func (s *Stream) iterate(overCharacters bool) {
	m := &definition{parameters: []parameter{{name: s.Name()}}}
	var values []string
	for s.Accept(','); !s.Done(); s.Accept(',') {
		values = append(values, s.argument())
	}
	if overCharacters {
		values = strings.Split(strings.Join(values, ""), "")
	}
	s.loop(m, int64(len(values)), func(round int) []string { return values[round:][:1] })
}

func (s *Stream) loop(m *definition, rounds int64, args func(round int) []string) {
	var whole Place
	if s.Err != nil {
		rounds = 0
	}
	m.body, whole = s.body([]string{".rept", ".rep", ".irp", ".irpc"}, []string{".endr"})
	if s.Err == nil && rounds > int64(maxExpansion/max(m.body.End-m.body.Start, minCharge)) {
		s.line, s.start = whole, 0
		s.charge(maxExpansion + 1)
	}
	var next func()
	next = func() {
		if int64(m.uses) < rounds && s.Err == nil {
			s.enter(frame{text: s.expand(m, args(m.uses)), origin: m.body, caller: whole}, next)
		}
	}
	next()
}
