package mir

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// MIR spells the operand of S_DELAY_ALU like .id0_VALU_DEP_1_skip_NEXT_id1_SALU_CYCLE_1.
const (
	delaySkipShift, delaySecondShift = 4, 7
	delayLimit                       = 1 << 11
)

var (
	delayNames = [1 << delaySkipShift]string{
		"NONE", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
		"SALU_CYCLE_0", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3", "SALU_CYCLE_4", "SALU_CYCLE_5", "SALU_CYCLE_6",
		"SALU_CYCLE_7",
	}
	skipNames = [...]string{"SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4", "SKIP_5", "SKIP_6"}
)

func (r *reader) delay() amdgpu.Operand {
	start := r.offset()
	r.expect(".id0_")
	firstName, rest, hasSecond := strings.Cut(r.word(), "_skip_")
	first, skip, second := slices.Index(delayNames[:], firstName), 0, 0
	if hasSecond {
		skipName, secondName, _ := strings.Cut(rest, "_id1_")
		skip, second = slices.Index(skipNames[:], skipName), slices.Index(delayNames[:], secondName)
	}
	if min(first, skip, second) < 0 {
		r.failAt(start, "unknown delay %.80q", r.since(start))
	}
	return amdgpu.Imm(int64(first | skip<<delaySkipShift | second<<delaySecondShift))
}

func (p *printer) delay(value int) {
	p.print(".id0_", delayNames[value%len(delayNames)])
	if value>>delaySkipShift != 0 {
		p.print("_skip_", skipNames[value>>delaySkipShift%len(skipNames)], "_id1_", delayNames[value>>delaySecondShift])
	}
}
