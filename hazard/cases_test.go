package hazard_test

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/internal/shift"
	"github.com/siren/siren/hazard/internal/waitstate"
)

func TestCases(t *testing.T) {
	option := regexp.MustCompile(`(?m)^; (\w+): (\S+)`)
	for _, set := range []string{"gcn", "rdna", "reports", "evidence", "paths", "gfx1250-hazards"} {
		archive, err := txtar.ParseFile("../testdata/cases/" + set + ".txtar")
		require.NoError(t, err)
		require.NotEmpty(t, archive.Files)
		for _, file := range archive.Files {
			head := lo.Associate(option.FindAllStringSubmatch(string(file.Data), -1), func(m []string) (string, string) {
				return m[1], m[2]
			})
			if head["kind"] != "verify" {
				t.Run(set+"/"+file.Name, func(t *testing.T) { judge(t, file, head) })
			}
		}
	}
}

// judge wants no error in a good case. A bad one must have an error of its kind on the marked line, and none after repair.
func judge(t *testing.T, file txtar.File, head map[string]string) {
	wave, _ := strconv.Atoi(head["wave"])
	target := amdgpu.TargetChoice{ID: head["mcpu"], WaveSize: wave}
	profile, err := diag.ParseProfile(cmp.Or(head["profile"], "default"))
	require.NoError(t, err)
	opts := hazard.Options{Profile: profile}
	s := read(t, file.Name, file.Data, target)
	severity := lo.Ternary(head["severity"] == "warning", diag.SeverityWarning, diag.SeverityError)
	if strings.HasSuffix(file.Name, ".good.s") {
		require.Empty(t, s.errors(opts))
		require.Empty(t, withSeverity(severity, s.check(opts)))
		return
	}
	before, _, _ := bytes.Cut(file.Data, []byte("<- here"))
	line := bytes.Count(before, []byte("\n")) + 1
	require.True(t, slices.ContainsFunc(withSeverity(severity, s.check(opts)), func(f diag.Finding) bool {
		return s.Locator.Locate(f.At.Pos).Line == line && strings.HasPrefix(f.Rule.ID, head["kind"]+"/")
	}), "want an error on line %d, got %q", line, s.errors(opts))
	repaired := read(t, file.Name, s.repair(t, opts), target)
	require.Equal(t, head["fix"] == "manual" && severity == diag.SeverityError, len(repaired.errors(opts)) > 0, "after repair: %q", repaired.errors(opts))
}

func TestEveryRuleHasAnExampleThatShowsIt(t *testing.T) {
	rules := hazard.Rules()
	assert.Empty(t, lo.FindDuplicatesBy(rules, func(r *diag.Rule) string { return r.ID }))
	for _, rule := range rules {
		t.Run(rule.ID, func(t *testing.T) {
			assert.NotContains(t, []string{rule.Why, rule.Targets, rule.Source}, "")
			broken := func(text string) (ids []string) {
				for _, profile := range []diag.Profile{diag.Default, diag.Strict} {
					opts := hazard.Options{Profile: profile, Surplus: strings.Contains(rule.ID, "surplus")}
					for _, f := range hazard.Check(exampleFunction(t, rule.Example, text), opts) {
						ids = append(ids, f.Rule.ID)
					}
				}
				return ids
			}
			assert.Contains(t, broken(rule.Example.Bad), rule.ID)
			assert.NotContains(t, broken(rule.Example.Good), rule.ID)
			good := exampleFunction(t, rule.Example, rule.Example.Good)
			assert.Empty(t, withSeverity(diag.SeverityError, hazard.Check(good, hazard.Options{})))
		})
	}
}

func exampleFunction(t *testing.T, e diag.Example, text string) *amdgpu.Function {
	if !e.IsMIR {
		return read(t, "example.s", []byte(text), amdgpu.TargetChoice{ID: e.Processor, WaveSize: e.Wave}).Functions[0]
	}
	f, err := mir.ParseBody(amdgputest.Target(t, e.Processor, e.Wave), text)
	require.NoError(t, err)
	return f
}

func TestRulesForNamesTheRuleOfEachExample(t *testing.T) {
	for _, rule := range slices.Concat(waitstate.Pass().Rules(), shift.Pass().Rules()) {
		f := exampleFunction(t, rule.Example, rule.Example.Bad)
		insts := f.Blocks[0].Insts
		if strings.Contains(rule.ID, "surplus") {
			insts = lo.Filter(insts, func(in amdgpu.Inst, _ int) bool { return isNop(in) })
		}
		for _, in := range []amdgpu.Inst{insts[0], insts[len(insts)-1]} {
			assert.True(t, slices.Contains(hazard.RulesFor(f.Target, in.Op), rule), "%s for %s", rule.ID, in.Op)
		}
	}
	assert.Empty(t, hazard.RulesFor(amdgputest.Target(t, "gfx942"), op.S_SLEEP))
}
