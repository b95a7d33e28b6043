package waitstate

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// A rule is what users are told about a hazard, and the rows that find it.
type rule struct {
	id, why, source string
	// subject starts the message of a finding. It names a producing MFMA as "an MFMA", which gains its passes.
	subject string
	example example
	rows    []row

	public *diag.Rule // filled in from the above
}

// An example is a producer and a consumer that need wait states between them.
type example struct {
	processor string
	producer  string
	states    int
	consumer  string
}

func (r *rule) publish() {
	var targets family
	for i := range r.rows {
		r.rows[i].rule = r
		targets |= r.rows[i].on
	}
	e := r.example
	good := append(append([]string{e.producer}, spellNops(e.states, portableNop)...), e.consumer)
	r.public = lo.ToPtr(diag.Rule{
		ID: "hazard/" + r.id, Why: r.why, Targets: targets.String(), Source: r.source,
		Example: diag.Example{Processor: e.processor, Bad: e.producer + "\n" + e.consumer, Good: strings.Join(good, "\n")},
	}.WithRows(r.publicRows()...))
}

// longestWait is the most wait states that any row asks for.
const longestWait = 20

// portableNop is the most wait states that one s_nop gives on every target.
const portableNop = 8

// A row is one line of a manual's table: on these targets, between this and that, so many wait states.
// The two must touch the same register, unless one of them is about no register or the row is marked apart.
type row struct {
	on                 family
	producer, consumer side
	wait               amount
	evidence

	isApart   bool
	condition condition
	across    class // one of these must run in between
	endedBy   class // one of these in between ends the hazard
	quirks    quirk

	rule *rule
}

// An amount is a number of wait states. Those near P count from the passes of the producer, an MFMA: P+3 or P-1.
type amount int

// P stands for the producer's passes in an [amount], as it does in the manuals.
const P amount = 1000

func (a amount) after(passes int8) int {
	if a > P/2 {
		return int(a-P) + int(passes)
	}
	return int(a)
}

func between(on family, producer, consumer side, wait amount) row {
	return row{on: on, producer: producer, consumer: consumer, wait: wait, isApart: (producer.roles|consumer.roles)&itself != 0}
}

func (r row) apart() row                { r.isApart = true; return r }
func (r row) when(c condition) row      { r.condition = c; return r }
func (r row) withBetween(c class) row   { r.across = c; return r }
func (r row) unlessBetween(c class) row { r.endedBy = c; return r }
func (r row) inLLVM22(q quirk) row      { r.quirks = q; return r }

// A side is the producer or the consumer of a row: an instruction of some class that touches a register in some way.
type side struct {
	is, isNot class
	roles     role
	files     file
	// operations, if set, narrows the class to these bases. A class of their own pays only where they are the rare side.
	operations []op.Code
}

func (c class) runs() side             { return side{is: c, roles: itself, files: noFile} }
func (c class) reads(f file) side      { return side{is: c, roles: namedReads, files: f} }
func (c class) writes(f file) side     { return side{is: c, roles: anyWrite, files: f} }
func (c class) overwrites(f file) side { return side{is: c, roles: result, files: f} }
func (s side) as(r role) side          { s.roles = r; return s }
func (s side) except(c class) side     { s.isNot = c; return s }

func (s side) of(operations ...op.Code) side { s.operations = operations; return s }

func (s side) admits(code op.Code) bool {
	return s.operations == nil || slices.Contains(s.operations, amdgpu.Describe(code).Base())
}

// A pair is a producer and a consumer that a row has matched.
type pair struct {
	first, second       operation
	firstReg, secondReg amdgpu.Reg
}

// A condition narrows a row by what its sides cannot say alone.
type condition func(pair) bool

func sameHardwareRegister(p pair) bool {
	return p.first.hardware.register() == p.second.hardware.register()
}
func setsTrapStatus(p pair) bool { return p.first.hardware.register() == trapStatusRegister }
func getsMode(p pair) bool       { return p.second.hardware.register() == modeRegister }
func setsVSkip(p pair) bool      { return p.first.hardware.holdsVSkip() }
func sameTuple(p pair) bool      { return p.firstReg == p.secondReg }
func otherTuple(p pair) bool     { return !sameTuple(p) }
func otherOpcode(p pair) bool    { return p.first.code != p.second.code }

func loadsThroughBuffer(p pair) bool {
	d := amdgpu.Describe(p.second.code)
	return d.IsBuffer() && d.Access().Kind == amdgpu.LoadToLDS
}

func writes128BitsOfLDS(p pair) bool {
	return amdgpu.Describe(p.second.code).Base() == op.DS_WRITE_B128
}

func not(c condition) condition { return func(p pair) bool { return !c(p) } }

func otherOperation(p pair) bool {
	return amdgpu.Describe(p.first.code).Base() != amdgpu.Describe(p.second.code).Base()
}

func sameTupleOtherOperation(p pair) bool { return sameTuple(p) && otherOperation(p) }
