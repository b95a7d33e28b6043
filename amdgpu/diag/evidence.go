package diag

// A Basis is the standing of the evidence for a demand.
type Basis uint8

// The bases. A demand is disputed when no manual clearly asks for it, no wrong result has been reported, and production
// code breaks it in bulk or on purpose.
const (
	Established       Basis = iota // LLVM 22 guards against it on purpose
	Documented                     // AMD's manuals or a later LLVM ask for it; LLVM 22 does not
	LLVMOnly                       // LLVM 22 guards against it; the manuals do not ask, or a later LLVM has stopped
	Suspected                      // only Mesa or an open proposal has it, or the code cannot decide it
	Disputed                       // LLVM 22 guards against it, but it is disputed
	DisputedSuspicion              // LLVM 22 does not guard against it, and it is disputed
)

// IsDisputed reports whether the default profile only counts the breaches of a demand.
func (b Basis) IsDisputed() bool { return b == Disputed || b == DisputedSuspicion }

func (b Basis) String() string {
	return [...]string{"established", "documented", "LLVM only", "suspected", "disputed"}[min(b, Disputed)]
}

// Severity returns how a profile reports a demand with the given basis. What it only counts is a note.
func (p Profile) Severity(basis Basis) Severity {
	switch {
	case p == Strict, basis == Established, p == Default && basis == Documented,
		p == LLVM22 && (basis == LLVMOnly || basis == Disputed):
		return SeverityError
	case p != Default:
		return SeverityOff
	case basis.IsDisputed():
		return SeverityNote
	}
	return SeverityWarning
}

// A Row is one case of a rule, with the evidence that decides its severity.
type Row struct {
	Case    string // such as "a VALU writes VCC, then v_cndmask reads it as its mask: 2 wait states"
	Targets string
	Basis   Basis
	For     string // what supports it
	Against string // what speaks against it; empty if nothing is known to
}

// Rows returns the cases of a rule whose evidence differs from case to case. For any other, Source says it all.
func (r *Rule) Rows() []Row {
	if r.rows == nil {
		return nil
	}
	return *r.rows
}

// WithRows returns the rule with the given cases.
func (r Rule) WithRows(rows ...Row) Rule {
	r.rows = &rows
	return r
}
