package listing

import (
	"errors"
	"fmt"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
)

// readText reads a listing that prints no words, by making an assembler's source of each function in it.
// Line n of a source is its n-th site.
func (r *reader) readText() (*amdgpu.Module, error) {
	sources := []*source{{first: 1}}
	isShader := false
	for l := range lines(r.text) {
		s := sources[len(sources)-1]
		switch {
		case l.kind == functionLine, l.kind == shaderLine:
			sources, isShader = append(sources, &source{name: l.text, first: len(r.sites)}), l.kind == shaderLine
		case l.kind == instructionLine && (l.hasAddress || isShader):
			r.addLine(s, l, l.text)
		case l.kind == symbolLine && isShader:
			r.addLine(s, l, l.text+":")
		default:
			r.noteTarget(l)
		}
	}
	t, err := r.target()
	if err != nil {
		return nil, err
	}
	m := &amdgpu.Module{Locator: r}
	for _, s := range sources {
		if s.text.Len() > 0 {
			if err := r.assemble(m, s, t); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

type source struct {
	name  string
	first int // site
	text  strings.Builder
}

func (r *reader) addLine(s *source, l *line, text string) {
	fmt.Fprintln(&s.text, text)
	r.sites = append(r.sites, site{l.address, int32(l.number), l.hasAddress, false})
}

// assemble adds a source's functions to the module, with positions that lead into the listing.
func (r *reader) assemble(m *amdgpu.Module, s *source, t *amdgpu.Target) error {
	posOf := func(l diag.Location) diag.Pos {
		if l.Line == 0 {
			return 0
		}
		return diag.Pos(s.first + l.Line - 1)
	}
	file, errs := asm.ReadAll(s.text.String(), asm.Options{Target: amdgpu.TargetChoice{ID: t.String(), WaveSize: t.WaveSize()}})
	// A bad line among good ones is a finding.
	if failure, ok := errors.AsType[*diag.Error](errors.Join(errs...)); ok && (file == nil || len(file.Functions) == 0) {
		return &diag.Error{Location: r.Locate(posOf(failure.Location)), Cause: failure.Cause}
	}
	for _, f := range file.Functions {
		f.Name, f.Pos = s.name, diag.Pos(s.first)
		for _, b := range f.Blocks {
			b.Pos = posOf(file.Locate(b.Pos))
			for i := range b.Insts {
				b.Insts[i].Pos = posOf(file.Locate(b.Insts[i].Pos))
			}
		}
	}
	for _, finding := range file.Findings {
		finding.At.Pos, finding.Related = posOf(file.Locate(finding.At.Pos)), nil
		m.Findings = append(m.Findings, finding)
	}
	m.Functions = append(m.Functions, file.Functions...)
	return nil
}
