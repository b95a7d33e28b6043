package diag

// A Severity is how much a finding matters.
type Severity uint8

// The severities, least first.
const (
	SeverityOff Severity = iota // not reported
	SeverityNote
	SeverityWarning
	SeverityUnchecked // siren could not check this, so the code is not known to be clean
	SeverityError
)

func (s Severity) String() string {
	return [...]string{"off", "note", "warning", "unchecked", "error"}[min(s, SeverityError)]
}

// A Finding is one breach of a rule.
type Finding struct {
	Rule     *Rule
	Severity Severity
	Message  string
	At       Label   // the instruction at fault; for a hazard, its consumer
	Related  []Label // the producer, then the branches on the path from it
	Cure     string  // what to change, such as "insert `s_nop 4` before this instruction"
	// Insert is the cure as assembly, where putting these instructions directly before At is all that it takes.
	Insert []string
	// IsDisputed marks a note that the profile only counts, since production code breaks the rule in this way.
	IsDisputed bool
}

// A Label marks an instruction, or one operand of it.
type Label struct {
	Pos       Pos
	Opcode    string // the name of the instruction's opcode
	Operand   string // as assembly spells it; empty for the whole instruction
	Text      string // such as "written here"
	InlineAsm bool
}
