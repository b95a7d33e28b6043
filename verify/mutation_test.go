package verify_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
)

// A mutator damages lines of assembly at random.
type mutator struct {
	*rand.Rand
	register, suffix, number, trailer *regexp.Regexp
}

func newMutator() mutator {
	seed, _ := strconv.ParseUint(os.Getenv("SIREN_CORPUS_SEED"), 10, 64)
	return mutator{
		Rand:     rand.New(rand.NewPCG(seed, 1)),
		register: regexp.MustCompile(`\b[vsa](?:\d+(?:\.[lh])?\b|\[(\d+):(\d+)\])`),
		suffix:   regexp.MustCompile(`^(\w+)_e(32|64) `),
		trailer:  regexp.MustCompile(` (offset\d?:|glc|slc|dlc|scc|sc\d|nt|gds|tfe|lwe|lds|d16|a16|r128|da\b|unorm|th:|scope:|clamp|mul:|div:|op_sel|neg_|\w+_sel:|dst_unused|row_|quad_|wave_|dpp8).*`),
		number:   regexp.MustCompile(`(offset[01]?|dmask|cbsz|abid|blgp|row_mask|row_sh[lr]|wait_\w+):-?\w+`),
	}
}

func (m mutator) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func tuple(bank string, first, count int) string {
	if count == 1 {
		return fmt.Sprint(bank, first)
	}
	return fmt.Sprintf("%s[%d:%d]", bank, first, first+count-1)
}

// replace gives some of the line's registers, from the given one on, to a function of their width.
func (m mutator) replace(line string, first int, with func(dwords int) string) string {
	total, index := len(m.register.FindAllString(line, -1)), -1
	chosen := first + m.IntN(max(total-first, 1))
	line = m.register.ReplaceAllStringFunc(line, func(old string) string {
		if index++; index != chosen && (index < first || m.IntN(total) != 0) {
			return old
		}
		bounds := m.register.FindStringSubmatch(old)
		low, _ := strconv.Atoi(bounds[1])
		high, _ := strconv.Atoi(bounds[2])
		return with(high - low + 1)
	})
	return strings.ReplaceAll(line, "--", "-")
}

// source returns an SGPR, a literal, an inline constant or an odd tuple.
func (m mutator) source(dwords int) string {
	switch m.IntN(6) {
	case 0, 1:
		return tuple("s", 4*m.IntN(4), dwords)
	case 2:
		return m.pick("0x1234", "0x12345678", "1000", "-17", "65", "3.5", "0x3f800000", "0xffff", "0xffffffff")
	case 3:
		return m.pick("0", "1", "-1", "64", "-16", "0.5", "1.0", "-4.0", "0.15915494")
	}
	return tuple(m.pick("v", "v", "s"), 1+2*m.IntN(20), dwords)
}

// anything returns a source, a special register, or a register of any bank, number or width.
func (m mutator) anything(dwords int) string {
	switch m.IntN(4) {
	case 0:
		return m.source(dwords)
	case 1:
		return m.pick("vcc", "vcc_lo", "vcc_hi", "exec", "exec_lo", "m0", "null", "src_scc", "src_vccz", "lds_direct", "ttmp1",
			"ttmp[12:13]", "flat_scratch", "flat_scratch_lo", "src_shared_base", "tba_lo")
	case 2:
		dwords = 1 + m.IntN(4)
	}
	bank := m.pick("v", "v", "s", "a")
	return tuple(bank, m.IntN(lo.Ternary(bank == "s", 106, 256)-dwords), dwords)
}

func (m mutator) sometimesWithoutSuffix(line string) string {
	if m.IntN(2) == 0 {
		return m.suffix.ReplaceAllString(line, "$1 ")
	}
	return line
}

func (m mutator) sources(line string) string {
	return m.sometimesWithoutSuffix(m.replace(line, 1, m.source))
}

func (m mutator) operands(line string) string {
	return m.sometimesWithoutSuffix(m.replace(line, 0, m.anything))
}

func (m mutator) modifiers(line string) string {
	if m.number.MatchString(line) && m.IntN(2) == 0 {
		return m.number.ReplaceAllString(line, "$1:"+strconv.Itoa(1<<m.IntN(25)*(m.IntN(4)*2-1)-m.IntN(2)))
	}
	registers := m.register.FindAllStringIndex(line, -1)
	if isVALU(line, 0) && len(registers) > 1 && !strings.ContainsAny(line, "-|(") && m.IntN(2) == 0 {
		at := registers[1+m.IntN(len(registers)-1)]
		return m.sometimesWithoutSuffix(line[:at[0]] + fmt.Sprintf(m.pick("-%s", "|%s|", "sext(%s)"), line[at[0]:at[1]]) + line[at[1]:])
	}
	// llvm-mc wants modifiers in one order and siren does not, so the new one replaces them all.
	line = m.trailer.ReplaceAllString(line, "") + " "
	if isVALU(line, 0) {
		return m.sometimesWithoutSuffix(line + m.pick("clamp", "mul:2", "op_sel:[1,0,0]", "op_sel:[0,0,1]", "neg_lo:[1,0,0]", "row_bcast:15"))
	}
	return line + m.pick("glc", "slc", "dlc", "scc", "sc0", "nt", "gds", "tfe", "d16", "a16", "offset:8", "th:TH_LOAD_NT_RT")
}

// A verdict is what siren makes of one line.
type verdict struct {
	why       string // empty if the line is legal
	isRefused bool   // the reader took the line for no instruction at all
	truncates bool
}

func judge(processor, line string) verdict {
	file, err := asm.Read([]byte(line), asm.Options{Target: amdgpu.TargetChoice{ID: processor}})
	if err != nil {
		return verdict{why: err.Error(), isRefused: true}
	}
	errors := lo.Filter(check(&file.Module), isError)
	if len(errors) == 0 {
		return verdict{}
	}
	losesBits := func(f diag.Finding) bool {
		return strings.HasSuffix(f.Rule.ID, "-range") || strings.Contains(f.Message, "cannot write src_")
	}
	return verdict{why: errors[0].Message, truncates: lo.EveryBy(errors, losesBits)}
}

// rejections returns llvm-mc's complaint about each line, or "" where it has none.
func rejections(t *testing.T, processor string, lines []string) []string {
	_, complaints, _ := amdgputest.LLVM(t, "llvm-mc").Try([]byte(strings.Join(lines, "\n")+"\n"),
		"-triple=amdgcn-amd-amdhsa", "-mcpu="+processor, "-filetype=null")
	reasons := make([]string, len(lines))
	for _, match := range regexp.MustCompile(`(?m)^<stdin>:(\d+):\d+: error: (.*)`).FindAllSubmatch(complaints, -1) {
		number, _ := strconv.Atoi(string(match[1]))
		reasons[number-1] = string(match[2])
	}
	return reasons
}

// compare mutates lines, and wants siren and llvm-mc to agree on 99.5% of them.
// With wellFormed, a line must get a finding and not be refused. Without it, siren may object to a silent truncation.
func compare(t *testing.T, processor string, originals []string, mutate func(mutator, string) string, wellFormed bool) {
	count, _ := strconv.Atoi(os.Getenv("SIREN_MUTATIONS"))
	m := newMutator()
	lines := lo.Times(max(count, 2000), func(int) string { return mutate(m, originals[m.IntN(len(originals))]) })
	reasons := rejections(t, processor, lines)
	differences := 0
	for i, line := range lines {
		v := judge(processor, line)
		if (v.why != "") != (reasons[i] != "") && (wellFormed || !v.truncates) || wellFormed && v.isRefused {
			differences++
			t.Logf("%s\n\tllvm-mc: %s\n\tsiren: %s", line, reasons[i], v.why)
		}
	}
	agreement, rejected := 1-float64(differences)/float64(len(lines)), len(lo.Compact(reasons))
	t.Logf("agreement %.3f%% on %d lines, of which llvm-mc rejects %d", 100*agreement, len(lines), rejected)
	assert.GreaterOrEqual(t, agreement, 0.995)
	assert.InDelta(t, 0.5, float64(rejected)/float64(len(lines)), 0.45, "the lines should be a mix of legal and illegal")
}

func isVALU(line string, _ int) bool { return strings.HasPrefix(line, "v_") }

func TestMutatedCompilerOutputIsJudgedAsByLLVM(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		t.Run(processor, func(t *testing.T) {
			var lines []string
			for _, file := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
				for line := range strings.Lines(string(file.Data)) {
					code, _, _ := strings.Cut(line, ";")
					lines = append(lines, strings.TrimSpace(code))
				}
			}
			compare(t, processor, lo.Filter(lines, isVALU), mutator.sources, true)
		})
	}
}

func TestEveryOpcodeMutatedIsJudgedAsByLLVM(t *testing.T) {
	for _, processor := range amdgputest.SampledProcessors() {
		lines, _ := conformance(t, processor)
		vector, others := lo.FilterReject(lines, isVALU)
		balanced := slices.Concat(others, lo.Filter(vector, func(_ string, i int) bool { return i%3 == 0 }))
		t.Run(processor+"/sources", func(t *testing.T) { compare(t, processor, vector, mutator.sources, true) })
		t.Run(processor+"/operands", func(t *testing.T) { compare(t, processor, balanced, mutator.operands, false) })
		t.Run(processor+"/modifiers", func(t *testing.T) { compare(t, processor, balanced, mutator.modifiers, false) })
	}
}
