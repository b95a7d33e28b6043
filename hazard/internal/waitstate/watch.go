package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// plentiful are the classes of which all code has many.
const plentiful = anything | salu | valu

// A watch tells at little cost the instructions that may be a producer. Most write no register that a consumer touches.
type watch struct {
	classes class // whose instructions all may
	// The others may if they write one of these banks or registers.
	valuBanks, otherBanks amdgpu.Bank
	regs                  flow.RegSet

	touchedBanks amdgpu.Bank // by any of those
}

// watchRows makes the solver start events of these rows, on any register.
func (s *solver) watchRows(rows rowSet) { s.possible, s.watch = rows, watch{classes: ^class(0)} }

// watchConsumed makes the solver start only the events for which the function may have a consumer.
func (s *solver) watchConsumed(present class) {
	s.possible = s.book.possible(present, filesIn(s.Census(), s.Function.Target))
	var rare rowSet
	var consumers class
	for i, rows := 0, s.possible; !rows.isEmpty(); {
		i, rows = rows.pop()
		switch r := s.book.rows[i]; {
		case r.across != 0 && present&r.across == 0:
			s.possible = s.possible.without(oneRow(i))
		case r.producer.is&plentiful == 0 || r.producer.roles&^anyWrite != 0:
			s.watch.classes |= r.producer.is
		case r.isApart || r.consumer.is&plentiful != 0:
			s.watch.addWrites(r.producer)
		default:
			rare, consumers = rare.or(oneRow(i)), consumers|r.consumer.is
		}
	}
	for block := 0; present&consumers != 0 && block < len(s.Function.Blocks); block++ {
		for i, number := range s.classes.ofBlock(block) {
			if c := s.classes.distinct[number]; c&consumers != 0 {
				s.step.decode(s.book, s.Function.Target, &s.Function.Blocks[block].Insts[i], c, match{ends: rare})
				for j := range s.step.accesses {
					s.watch.addReg(s.step.accesses[j].reg)
				}
			}
		}
	}
	s.watch.touchedBanks |= s.watch.valuBanks
}

// filesIn returns the kinds of register that a function may touch.
func filesIn(census *flow.Census, t *amdgpu.Target) file {
	files := noFile | sgprs | vectors
	for _, o := range census.Specials {
		files |= fileOf(o.Reg())
	}
	for _, code := range census.Opcodes {
		d := amdgpu.Describe(code)
		for _, regs := range [...][]amdgpu.Reg{d.ImplicitDefs(t), d.ImplicitUses(t)} {
			for _, r := range regs {
				files |= fileOf(r)
			}
		}
	}
	return files
}

func (w *watch) addWrites(producer side) {
	var banks amdgpu.Bank
	switch producer.files {
	case vcc:
		w.addReg(amdgpu.VCC)
	case exec:
		w.addReg(amdgpu.EXEC)
	case m0:
		w.addReg(amdgpu.M0)
	default:
		if producer.files&vectors != 0 {
			banks |= amdgpu.VectorBanks
		}
		if producer.files&^vectors != 0 {
			banks |= amdgpu.ScalarBank
		}
	}
	if w.valuBanks |= banks; producer.is != valu {
		w.otherBanks |= banks
	}
}

func (w *watch) addReg(r amdgpu.Reg) {
	w.regs.Add(r)
	w.touchedBanks |= r.Bank()
}

// nextProducer returns the position of the first instruction from start on that may be a producer, or their number.
func (w *watch) nextProducer(t *amdgpu.Target, insts []amdgpu.Inst, numbers []uint16, classes []class, start int) int {
	numbers = numbers[:len(insts)]
	for i := start; i < len(insts); i++ {
		in, c := &insts[i], classes[numbers[i]]
		if c&w.classes != 0 {
			return i
		}
		// Most instructions have one result, in a bank of which nothing is watched.
		if d := in.Desc(); len(in.Args) == len(d.Operands()) && in.Extra == nil && len(d.ImplicitDefs(t)) == 0 &&
			(d.NumResults() == 0 || d.NumResults() == 1 && in.Args[0].Reg().Bank()&w.touchedBanks == 0) {
			continue
		}
		if w.isWritten(t, in, c) {
			return i
		}
	}
	return len(insts)
}

func (w *watch) isWritten(t *amdgpu.Target, in *amdgpu.Inst, c class) bool {
	d, banks := in.Desc(), w.otherBanks
	if c&valu != 0 {
		banks = w.valuBanks
	}
	args := in.Args
	if len(args) == len(d.Operands()) {
		args = args[:d.NumResults()]
	}
	for i := range args {
		if o := &args[i]; (i < d.NumResults() || o.Is(amdgpu.Def)) && w.has(o.Reg(), banks) {
			return true
		}
	}
	return in.Reach() != nil || w.hasAny(d.ImplicitDefs(t), banks)
}

func (w *watch) has(r amdgpu.Reg, banks amdgpu.Bank) bool {
	return r.Bank()&banks != 0 || w.regs.Overlaps(r)
}

func (w *watch) hasAny(regs []amdgpu.Reg, banks amdgpu.Bank) bool {
	for _, r := range regs {
		if r != amdgpu.SCC && w.has(r, banks) { // no row asks about SCC
			return true
		}
	}
	return false
}
