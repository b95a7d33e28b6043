package legalize_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify/emu"
)

// A textCase is a function with comments that say what must come of it:
//
//	; has TEXT      the result holds the text, after that of the "has" before
//	; lacks TEXT    it does not
//	; fails TEXT    legalizing fails with a message that holds the text
//	; stats TEXT    the counts, as fmt prints them
//
// Its title is a name, a processor, and any of "uniform" and "force" for the options, "unrun" if the interpreter
// cannot run it, and "uncompiled" if llc cannot read it.
type textCase struct {
	name, source string
	target       *amdgpu.Target
	words        []string
}

func readCases(t *testing.T, name string) (cases []textCase) {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	for _, file := range txtar.Parse(source).Files {
		words := strings.Fields(file.Name)
		cases = append(cases, textCase{words[0], string(file.Data), amdgputest.Target(t, words[1]), words[2:]})
	}
	return cases
}

func (c textCase) options() legalize.Options {
	return legalize.Options{AssumeUniform: slices.Contains(c.words, "uniform"), ForceVALU: slices.Contains(c.words, "force")}
}

func (c textCase) directives(kind string) (texts []string) {
	for line := range strings.Lines(c.source) {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), "; "+kind+" "); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// check legalizes the case's function, and reports whether that is meant to succeed.
func (c textCase) check(t *testing.T, f *amdgpu.Function, format func(*amdgpu.Function) string, run emu.Options) bool {
	t.Helper()
	before := f.Clone()
	if causes := c.directives("fails"); len(causes) > 0 {
		_, err := legalize.Function(f, c.options())
		var refusal *legalize.Error
		require.ErrorAs(t, err, &refusal, format(f))
		for _, cause := range causes {
			assert.Contains(t, refusal.Cause, cause)
		}
		assert.NotZero(t, refusal.Pos)
		assert.Equal(t, format(before), format(f))
		return false
	}
	stats := legalizeAndCheck(t, f, c.options())
	result := format(f)
	rest := result
	for _, wanted := range c.directives("has") {
		var found bool
		_, rest, found = strings.Cut(rest, wanted)
		require.True(t, found, "no %q in\n%s", wanted, result)
	}
	for _, unwanted := range c.directives("lacks") {
		assert.NotContains(t, result, unwanted)
	}
	for _, wanted := range c.directives("stats") {
		assert.Contains(t, fmt.Sprintf("%+v", stats), wanted, result)
	}
	if run.Trials, run.AssumeUniform = cmp.Or(run.Trials, 12), c.options().AssumeUniform; !slices.Contains(c.words, "unrun") {
		requireSameValues(t, before, f, run)
	}
	return true
}

func TestVirtualRegisters(t *testing.T) {
	results := map[string][]*amdgpu.Function{}
	for _, c := range slices.Concat(readCases(t, "move.txtar"), readCases(t, "scalar.txtar"), readCases(t, "operands.txtar")) {
		t.Run(c.name, func(t *testing.T) {
			f := parse(t, c.target, c.source)
			f.Name, f.Kind = c.name, amdgpu.Callable
			if c.check(t, f, format, emu.Options{}) && !slices.Contains(c.words, "uncompiled") {
				results[c.target.String()] = append(results[c.target.String()], f)
			}
		})
	}
	for id, functions := range results {
		t.Run("llc/"+id, func(t *testing.T) { compile(t, functions[0].Target, write(t, functions), afterLLVMsPass) })
	}
}
