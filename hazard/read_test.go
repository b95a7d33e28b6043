package hazard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard"
)

// A source is a file of assembly or MIR that has been read.
type source struct {
	amdgpu.Module
	bytes func() ([]byte, error)
}

func read(tb testing.TB, name string, text []byte, target amdgpu.TargetChoice) source {
	tb.Helper()
	if strings.HasSuffix(name, ".mir") {
		file, err := mir.Read(text, mir.Options{Name: name, Target: target})
		require.NoError(tb, err)
		return source{file.Module, file.Bytes}
	}
	file, err := asm.Read(text, asm.Options{Name: name, Target: target})
	require.NoError(tb, err)
	return source{file.Module, file.Bytes}
}

func assemble(tb testing.TB, processor, text string) source {
	tb.Helper()
	return read(tb, "k.s", []byte(text), amdgpu.TargetChoice{ID: processor})
}

func (s source) check(opts hazard.Options) (findings []diag.Finding) {
	for _, f := range s.Functions {
		findings = append(findings, hazard.Check(f, opts)...)
	}
	return findings
}

// errors returns each error as a line of text.
func (s source) errors(opts hazard.Options) (lines []string) {
	for _, f := range withSeverity(diag.SeverityError, s.check(opts)) {
		lines = append(lines, s.Locator.Locate(f.At.Pos).String()+": "+f.Message+" ["+f.Rule.ID+"]")
	}
	return lines
}

func (s source) repair(tb testing.TB, opts hazard.Options) []byte {
	tb.Helper()
	for _, f := range s.Functions {
		_, err := hazard.Repair(f, opts)
		require.NoError(tb, err)
	}
	text, err := s.bytes()
	require.NoError(tb, err)
	return text
}
