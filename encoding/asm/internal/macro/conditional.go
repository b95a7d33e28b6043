package macro

import "strings"

// A condition is an open .if.
type condition struct {
	place    Place
	isActive bool // whether the current arm is assembled
	isOver   bool // whether no later arm may be
	hasElse  bool
}

func (s *Stream) isSkipping() bool {
	return len(s.conditions) > 0 && !s.conditions[len(s.conditions)-1].isActive
}

// conditional runs a directive if it opens, continues or closes a conditional.
func (s *Stream) conditional(name string) bool {
	switch name {
	case ".if", ".ifne", ".ifeq", ".ifgt", ".ifge", ".iflt", ".ifle", ".ifdef", ".ifndef", ".ifnotdef",
		".ifb", ".ifnb", ".ifc", ".ifnc", ".ifeqs", ".ifnes":
		isSkipped := s.isSkipping()
		holds := !isSkipped && s.test(name)
		s.conditions = append(s.conditions, condition{place: s.here(), isActive: holds, isOver: holds || isSkipped || s.Err != nil})
	case ".elseif", ".else", ".endif":
		s.continueConditional(name)
	default:
		return false
	}
	return true
}

func (s *Stream) continueConditional(name string) {
	last := len(s.conditions) - 1
	if last < 0 || s.conditions[last].hasElse && name != ".endif" {
		s.FailAt(s.start, "%s without .if", name)
		return
	}
	c := &s.conditions[last]
	if name == ".endif" {
		s.conditions = s.conditions[:last]
		return
	}
	c.hasElse = name == ".else"
	c.isActive = !c.isOver && (c.hasElse || s.test(".if"))
	c.isOver = c.isOver || c.isActive || s.Err != nil
}

// test is false for a condition that cannot be read.
func (s *Stream) test(name string) bool {
	holds := s.evaluate(name)
	s.End()
	s.needValues()
	return holds && s.Err == nil
}

func (s *Stream) evaluate(name string) bool {
	switch name {
	case ".ifdef", ".ifndef", ".ifnotdef":
		return s.isDefined(s.Name()) == (name == ".ifdef")
	case ".ifb", ".ifnb":
		return (s.Rest() == "") == (name == ".ifb")
	case ".ifc", ".ifnc":
		first, second, _ := strings.Cut(s.Rest(), ",")
		return (strings.TrimSpace(first) == strings.TrimSpace(second)) == (name == ".ifc")
	case ".ifeqs", ".ifnes":
		first := s.Quoted()
		s.Expect(',')
		return (first == s.Quoted()) == (name == ".ifeqs")
	}
	switch n := s.Int(); name {
	case ".ifeq":
		return n == 0
	case ".ifgt":
		return n > 0
	case ".ifge":
		return n >= 0
	case ".iflt":
		return n < 0
	case ".ifle":
		return n <= 0
	default:
		return n != 0
	}
}
