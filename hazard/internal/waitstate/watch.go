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
	// The others may if they write one of these registers.
	byVALU, byOthers flow.RegMask
}

// watchRows makes the solver start events of these rows, on any register.
func (s *solver) watchRows(rows rowSet) { s.possible, s.watch = rows, watch{classes: ^class(0)} }

// watchConsumed makes the solver start only the events for which the function may have a consumer.
func (s *solver) watchConsumed(present class) {
	s.possible = s.book.possible(present, filesIn(s.Census()))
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
}

// filesIn returns the kinds of register that a function may touch.
func filesIn(census *flow.Census) file {
	files := noFile | sgprs | vectors
	for _, o := range census.Specials {
		files |= fileOf(o.Reg())
	}
	for _, r := range [...]amdgpu.Reg{amdgpu.EXEC, amdgpu.VCC, amdgpu.M0, amdgpu.FlatScratch} {
		if census.Implicit.MayHold(r) {
			files |= fileOf(r)
		}
	}
	return files
}

func (w *watch) addWrites(producer side) {
	switch producer.files {
	case vcc:
		w.addReg(amdgpu.VCC)
	case exec:
		w.addReg(amdgpu.EXEC)
	case m0:
		w.addReg(amdgpu.M0)
	default:
		if addFiles(&w.byVALU, producer.files); producer.is != valu {
			addFiles(&w.byOthers, producer.files)
		}
	}
}

// addFiles leaves out SCC, which nearly every scalar operation writes, and about which no row asks.
func addFiles(mask *flow.RegMask, files file) {
	firstTTMP, _ := amdgpu.TTMP(0, 1).Units()
	firstSCC, endSCC := amdgpu.SCC.Units()
	firstVector, _ := amdgpu.AGPR(0, 1).Units()
	if files&vectors != 0 {
		mask.AddUnits(firstVector, amdgpu.NumUnits)
	}
	if files&^vectors != 0 {
		mask.AddUnits(0, firstTTMP)
		mask.AddUnits(firstTTMP, firstSCC)
		mask.AddUnits(endSCC, firstVector)
	}
}

func (w *watch) addReg(r amdgpu.Reg) {
	if r != amdgpu.SCC {
		w.byVALU.AddUnits(r.Units())
		w.byOthers.AddUnits(r.Units())
	}
}

// nextProducer returns the position of the first instruction from start on that may be a producer, or their number.
func (w *watch) nextProducer(footprints []flow.Footprint, numbers []uint16, classes []class, start int) int {
	numbers = numbers[:len(footprints)]
	for i := start; i < len(footprints); i++ {
		c, written := classes[numbers[i]], &footprints[i].Written
		if c&w.classes != 0 || written.Meets(&w.byVALU) && (c&valu != 0 || written.Meets(&w.byOthers)) {
			return i
		}
	}
	return len(footprints)
}
