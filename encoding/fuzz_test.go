package encoding_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
)

// fuzzSources calls test with mutations of the hazard cases and of some MIR, on any processor, if they can be read.
func fuzzSources(f *testing.F, test func(t *testing.T, source *encoding.Source, opts encoding.Options)) {
	f.Helper()
	processors := amdgpu.Processors()
	add := func(processor, text string) { f.Add(uint8(slices.Index(processors, processor)), text) }
	add("gfx942", tooEarlyMIR)
	add("gfx1100", perLaneMIR)
	comments := regexp.MustCompile(`(?m)^;.*\n| +;.*`)
	for _, cases := range []string{"gcn", "rdna"} {
		archive, err := txtar.ParseFile("../testdata/cases/" + cases + ".txtar")
		require.NoError(f, err)
		for some := range slices.Chunk(archive.Files, 12) {
			processor, _, _ := strings.Cut(some[0].Name, "-")
			add(processor, comments.ReplaceAllString(string(some[0].Data), ""))
		}
	}
	f.Fuzz(func(t *testing.T, processor uint8, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			t.Skip("it would read files")
		}
		opts := on(processors[int(processor)%len(processors)])
		if source, err := readSource(text, opts); err == nil {
			test(t, source, opts)
		}
	})
}

// FuzzFix requires that what a repair writes can be read, and needs no second repair.
func FuzzFix(f *testing.F) {
	repair := func(source *encoding.Source) ([]byte, error) {
		for _, function := range source.Functions {
			if _, err := hazard.Repair(function, hazard.Options{Profile: diag.Strict}); err != nil {
				return nil, err
			}
		}
		return source.Bytes()
	}
	fuzzSources(f, func(t *testing.T, source *encoding.Source, opts encoding.Options) {
		once, err := repair(source)
		if err != nil {
			return // declined
		}
		repaired, err := readSource(string(once), opts)
		require.NoError(t, err, string(once))
		twice, err := repair(repaired)
		require.NoError(t, err, string(once))
		require.Equal(t, string(once), string(twice))
	})
}

// FuzzLegalizeText requires that whatever can be read is checked, and legalized or declined, without a panic.
func FuzzLegalizeText(f *testing.F) {
	fuzzSources(f, func(t *testing.T, source *encoding.Source, opts encoding.Options) {
		for _, function := range source.Functions {
			verify.Check(function)
			hazard.Check(function, hazard.Options{Surplus: true})
			if _, err := legalize.Function(function, legalize.Options{}); err != nil {
				return
			}
		}
		if legal, err := source.Bytes(); err == nil {
			_, err = readSource(string(legal), opts)
			require.NoError(t, err, string(legal))
		}
	})
}

// FuzzEncode requires that what legal assembly is encoded to is decoded whole, and encoded to the same bytes again.
func FuzzEncode(f *testing.F) {
	fuzzSources(f, func(t *testing.T, source *encoding.Source, opts encoding.Options) {
		file, err := asm.Read(source.Original(), asm.Options(opts))
		if err != nil || len(file.Findings) > 0 || slices.ContainsFunc(file.Functions, func(f *amdgpu.Function) bool { return verify.Check(f) != nil }) {
			return
		}
		codes, err := file.Encode()
		if err != nil {
			var failure *diag.Error
			require.ErrorAs(t, err, &failure)
			return
		}
		function := &amdgpu.Function{Target: file.Functions[0].Target}
		for _, code := range codes {
			in, size := machine.Decode(function, code)
			require.Equal(t, len(code), size, "%x", code)
			again, err := machine.Append(nil, function.Target, &in)
			require.NoError(t, err, "%x", code)
			require.Equal(t, code, again)
		}
	})
}
