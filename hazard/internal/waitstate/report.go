package waitstate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// A cure is the wait that a finding asks for before its consumer.
type cure struct {
	at       site
	states   int
	severity diag.Severity
}

// report turns shortfalls into findings: one for each consumer, unless an earlier finding
// with the same cause already asks for a wait that covers it.
func (s *solver) report(found []shortfall) []pass.Finding {
	var findings []pass.Finding
	cures := map[site][]cure{} // by producer
	for _, group := range byConsumer(found) {
		var worst *shortfall
		for i := range group {
			if short := &group[i]; s.isWorse(short, worst) && !s.isCured(short, cures[causeOf(short)]) {
				worst = short
			}
		}
		if worst == nil {
			continue
		}
		findings = append(findings, s.finding(worst))
		c := cure{worst.consumer.at, worst.missing(), s.severity(worst)}
		for i := range group {
			if known := cures[causeOf(&group[i])]; !slices.Contains(known, c) {
				cures[causeOf(&group[i])] = append(known[max(len(known)-longestWait, 0):], c)
			}
		}
	}
	return findings
}

// byConsumer groups shortfalls, the closest first, so that a consumer comes before those that its cure covers.
func byConsumer(found []shortfall) [][]shortfall {
	slices.SortStableFunc(found, func(a, b shortfall) int {
		return cmp.Or(engine.InLayout(a.consumer.at, b.consumer.at), a.present-b.present)
	})
	var groups [][]shortfall
	for start, end := 0, 0; start < len(found); start = end {
		for end < len(found) && found[end].consumer.at == found[start].consumer.at {
			end++
		}
		groups = append(groups, found[start:end])
	}
	slices.SortStableFunc(groups, func(a, b []shortfall) int { return a[0].present - b[0].present })
	return groups
}

// causeOf returns a shortfall's producer. The faults of clauses count as one cause, since a break cures all that span it.
func causeOf(short *shortfall) site {
	if short.isOfClause() {
		return site{Block: -1}
	}
	return short.producer.at
}

func (s *shortfall) isOfClause() bool { return s.producer.role == 0 }

func (s *solver) severity(short *shortfall) diag.Severity {
	return s.judge.Severity(short.row.basis)
}

func (s *solver) isWorse(a, b *shortfall) bool {
	return b == nil || cmp.Or(cmp.Compare(s.severity(a), s.severity(b)), a.missing()-b.missing(),
		cmp.Compare(b.row.basis, a.row.basis)) > 0
}

func (s *solver) isCured(short *shortfall, cures []cure) bool {
	if len(cures) == 0 {
		return false
	}
	missing := short.missing()
	for _, part := range s.path(short) {
		for _, c := range cures {
			if c.severity >= s.severity(short) && part.holds(c.at) {
				missing -= c.states
			}
		}
	}
	return missing <= 0
}

func (s *solver) finding(short *shortfall) pass.Finding {
	missing, producerDoes, consumerDoes := short.missing(), short.producer.does("after this instruction"), short.consumer.does("issued here")
	if short.isOfClause() {
		producerDoes, consumerDoes = "in one run with this instruction", "the run must end before here"
	}
	f := engine.Breach(short.row.rule.public, s.severity(short), s.Inst(short.consumer.at), short.consumer.reg, consumerDoes)
	engine.Relate(&f, s.Prepared, s.Inst(short.producer.at), short.producer.reg, producerDoes, s.trails.Path(short.trail))
	f.Message, f.Insert = s.message(short), spellNops(missing, s.Function.Target.LongestNop())
	f.Cure = "insert `" + strings.Join(f.Insert, "` and `") + "` before this instruction"
	f.Remedy = func(f *amdgpu.Function) []amdgpu.Inst { return buildNops(f, missing) }
	return f
}

func (s *solver) message(short *shortfall) string {
	subject := short.row.rule.subject
	if short.passes != 0 {
		article := "a"
		if short.passes == 8 {
			article = "an"
		}
		subject = strings.Replace(subject, "an MFMA", fmt.Sprintf("%s %d-pass MFMA", article, short.passes), 1)
	}
	demand := s.Function.Target.Processor() + " needs"
	switch short.row.basis {
	case diag.LLVMOnly, diag.Disputed:
		demand = "LLVM 22 asks for"
	case diag.Suspected, diag.DisputedSuspicion:
		demand = s.Function.Target.Processor() + " may need"
	}
	if short.isOfClause() {
		return fmt.Sprintf("%s; with XNACK, %s a break in the run", subject, demand)
	}
	return fmt.Sprintf("%s after %s; %s %d", subject, spellStates(short.present), demand, short.needed)
}

// does says what an instruction does to its register, or else what the instruction as a whole does.
func (e endpoint) does(whole string) string {
	text := whole
	switch {
	case e.role&anyWrite != 0:
		text = "written here"
	case e.role&anyRead != 0:
		text = "read here"
	}
	if e.role&(implicitRead|implicitWrite) != 0 {
		text = e.reg.String() + " " + text
	}
	return text
}

func spellStates(states int) string { return diag.Counted(states, "wait state") }

// spellNops returns the assembly for so many wait states.
func spellNops(states, longest int) []string {
	var nops []string
	for ; states > 0; states -= longest {
		nops = append(nops, "s_nop "+strconv.Itoa(min(states, longest)-1))
	}
	return nops
}
