package asm

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/internal/metadata"
)

// hsaMetadata is a source's blocks of YAML for HSA. Parsing them takes longer than reading the code, so it is put off.
type hsaMetadata struct {
	blocks []func() (*metadata.Document, error)
	merged func() (*metadata.Document, error)
}

func (m *hsaMetadata) document() func() (*metadata.Document, error) {
	if blocks := m.blocks; m.merged == nil {
		m.merged = sync.OnceValues(func() (*metadata.Document, error) {
			all := &metadata.Document{Kernels: map[string]*launch.Metadata{}}
			for _, parse := range blocks {
				d, err := parse()
				if err != nil {
					return nil, err
				}
				maps.Copy(all.Kernels, d.Kernels)
			}
			return all, nil
		})
	}
	return m.merged
}

// readMetadata reads the block that a directive opens, and returns its text.
func (r *reader) readMetadata(directive string) string {
	opening := r.Here()
	var lines strings.Builder
	r.Block(".end_"+directive[1:], func() {
		lines.WriteString(r.Text)
		lines.WriteByte('\n')
	})
	text := lines.String()
	if r.Err != nil {
		return text
	}
	if directive != ".amdgpu_pal_metadata" {
		r.stateKernels(text)
	} else if d, err := metadata.Parse(text); err != nil {
		r.Fail(err) // it says where waves start, and how wide they are
	} else {
		r.stateShaders(d, r.addSite(opening, otherSite, 0, 0))
	}
	return text
}

func (r *reader) stateKernels(text string) {
	parse := sync.OnceValues(func() (*metadata.Document, error) { return metadata.Parse(text) })
	r.stated.metadata.blocks = append(r.stated.metadata.blocks, parse)
	if id := findTarget(text); r.stated.target == "" && id != "" {
		if _, err := amdgpu.ParseTarget(id); err == nil {
			r.stateTarget(id)
		}
	}
	// The hardware obeys the descriptor. Where that leaves the wave size to the assembler's flags, the metadata tells it.
	isSettled := r.file.options.Target.WaveSize != 0 || r.parser != nil && r.version().Major < 10 ||
		r.stated.kernels > 0 && r.stated.kernels == len(r.stated.waves)
	if isSettled {
		return
	}
	if d, err := parse(); err == nil {
		for _, name := range slices.Sorted(maps.Keys(d.Kernels)) {
			r.stateWaveOf(name, d.Kernels[name])
		}
	}
}

func (r *reader) stateWaveOf(name string, m *launch.Metadata) {
	if m.WaveSize == launch.Unstated || r.stated.waves[name] != 0 || r.target() == nil {
		return
	}
	if wave := metadata.WaveChoice(r.target(), m.WaveSize); wave != 0 {
		r.stateWave(name, wave)
	}
}

// readRegisters reads PAL's oldest form of metadata.
func (r *reader) readRegisters() []uint32 {
	var pairs []uint32
	for more := !r.Done(); more && r.Err == nil; more = r.Accept(',') {
		pairs = append(pairs, uint32(r.Int()))
	}
	r.stateShaders(metadata.FromRegisters(pairs), r.addSite(r.Here(), otherSite, 0, 0))
	return pairs
}

func (r *reader) stateShaders(d *metadata.Document, pos diag.Pos) {
	for _, s := range d.Shaders {
		r.info(s.Symbol).kernel = &kernel{name: s.Symbol, pos: pos, shader: &s}
		r.stateWaveOf(s.Symbol, s.Metadata)
	}
}
