package race_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/race"
)

func TestCases(t *testing.T) {
	archive, err := txtar.ParseFile("../../testdata/cases/races.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, archive.Files)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) { judge(t, file.Name, string(file.Data)) })
	}
}

func judge(t *testing.T, name, text string) {
	head := lo.Associate(regexp.MustCompile(`(?m)^; (\w+): (\S+)`).FindAllStringSubmatch(text, -1), func(m []string) (string, string) { return m[1], m[2] })
	report := checked(t, text, check.Options{})
	if strings.HasSuffix(name, ".good.s") {
		assert.Empty(t, ours(report))
		assert.True(t, report.IsClean())
		return
	}
	before, _, _ := strings.Cut(text, "<- here")
	finding, isFound := lo.Find(ours(report), func(f check.Finding) bool {
		isMarked := func(l check.Label) bool { return l.Line == strings.Count(before, "\n")+1 }
		return strings.HasPrefix(f.Rule.ID, head["kind"]) && (isMarked(f.At) || slices.ContainsFunc(f.Related, isMarked))
	})
	require.True(t, isFound, verdict(report))
	assert.Equal(t, head["severity"] != "warning", isError(finding))
	result := repaired(t, text, check.Options{})
	assert.Equal(t, strings.Count(text, "s_barrier"), strings.Count(string(result.Data), "s_barrier"))
	assert.Equal(t, head["fix"] == "manual" && isError(finding), result.Errors > 0)
}

func TestExamplesOfRules(t *testing.T) {
	for _, rule := range race.Pass().Rules() {
		if rule.Example.Bad == "" {
			continue
		}
		options := check.Options{Targets: []string{rule.Example.Processor}, Surplus: strings.Contains(rule.ID, "surplus")}
		options.Launch = pass.Launch{Workgroup: [3]int{256, 1, 1}}
		bad := ours(checked(t, rule.Example.Bad, options))
		require.Len(t, bad, 1, rule.ID)
		assert.Equal(t, rule, bad[0].Rule)
		assert.Empty(t, ours(checked(t, rule.Example.Good, options)), rule.ID)
	}
}

func TestCompiledKernelsInEveryForm(t *testing.T) {
	for _, cpu := range []string{"gfx700", "gfx942", "gfx1100", "gfx1201"} {
		for _, stage := range []amdgputest.Stage{amdgputest.Final, amdgputest.Assembly, amdgputest.Object, amdgputest.Listing} {
			file, _ := lo.Find(amdgputest.Corpus(t, cpu, stage), func(f amdgputest.File) bool { return strings.Contains(f.Name, "kernels") })
			if file.Data == nil {
				continue
			}
			options := check.Options{Targets: []string{cpu}, Launch: pass.Launch{Workgroup: [3]int{256, 1, 1}}}
			assert.Equal(t, "1 undecided", verdict(checked(t, string(file.Data), options)), "%s %s: only the histogram's bins depend on data", cpu, file.Name)
			if stage == amdgputest.Assembly {
				racy := regexp.MustCompile(`(?m)^\s*s_barrier.*$`).ReplaceAllString(string(file.Data), "")
				assert.Contains(t, verdict(checked(t, racy, options)), "error missing-barrier", cpu)
			}
		}
	}
}

// Whatever stands between two accesses, their race is reported or they are undecided.
func TestEveryInstructionCanBeRun(t *testing.T) {
	control := regexp.MustCompile(`branch|_pc|pc_|endpgm|call|rfe|code_end|barrier|exec|cmps?x|setvskip|gpr_idx|movrel|msb|setreg`)
	for _, cpu := range []string{"gfx950", "gfx1250"} {
		lines := lo.FilterMap(amdgputest.Samples(t, "../..", cpu), func(s amdgputest.Sample, _ int) (string, bool) { return s.Text, !control.MatchString(s.Text) })
		for _, chunk := range lo.Chunk(lines, 100) {
			const race = "v_lshlrev_b32 v200, 2, v0\nv_xor_b32 v201, 0x100, v200\nds_write_b32 v200, v0\n%s\nds_add_u32 v201, v1\nds_write_b32 v2, v3\ns_endpgm\n"
			options := check.Options{Targets: []string{cpu}, Launch: pass.Launch{Workgroup: [3]int{128, 1, 1}}, Disable: []string{"hazard", "waitcnt", "kernel"}}
			report := checked(t, fmt.Sprintf(race, strings.Join(chunk, "\n")), options)
			assert.NotEmpty(t, verdict(report), "%s: from %s on", cpu, chunk[0])
		}
	}
}
