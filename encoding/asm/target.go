package asm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/encoding/asm/internal/syntax"
	"github.com/siren/siren/encoding/internal/align"
)

// statements is what a source says about its target and its entry points.
type statements struct {
	target     string
	firstWave  int            // the wave size of the first kernel, which code outside kernels is taken to share
	waves      map[string]int // by kernel
	kernels    int
	metadata   hsaMetadata
	alignments map[int32]int // by section; nil until they are needed
}

// target returns the current target, working it out when it is first needed. It is nil after a failure.
func (r *reader) target() *amdgpu.Target {
	if r.parser == nil {
		r.useWave(r.assumed.firstWave)
	}
	if r.parser == nil {
		return nil
	}
	return r.parser.Target()
}

func (r *reader) useWave(wave int) {
	if r.parsers[wave] == nil {
		r.assumed.target = cmp.Or(r.assumed.target, r.stated.target)
		choice := r.file.options.Target
		if choice.ID == "" && r.assumed.target == "" {
			r.assumed.target = findTarget(r.Code())
		}
		t, err := choice.Resolve(amdgpu.TargetChoice{ID: r.assumed.target, WaveSize: wave})
		if err != nil {
			r.Fail(err)
			return
		}
		if r.parsers[wave] = syntax.NewParser(t); r.firstTarget == nil {
			r.firstTarget, r.ahead = t, startLookahead(r.Code(), r.parsers[wave])
		}
	}
	r.parser = r.parsers[wave]
}

// findTarget looks ahead for a statement of the target.
func findTarget(code string) string {
	for _, key := range []string{".amdgcn_target", ".amd_amdgpu_isa", "amdhsa.target:"} {
		if _, rest, found := strings.Cut(code, key); found {
			line, _, _ := strings.Cut(rest, "\n")
			return strings.Trim(line, " \t\r\"'")
		}
	}
	return ""
}

func (r *reader) stateTarget(id string) {
	choice := r.file.options.Target
	if r.stated.target != "" {
		choice.ID = r.stated.target
	}
	if _, err := choice.Resolve(amdgpu.TargetChoice{ID: id}); err != nil {
		r.Fail(err)
	}
	r.stated.target = cmp.Or(r.stated.target, id)
}

// stateVersion reads .hsa_code_object_isa, with which code object version 2 names the processor by its number.
func (r *reader) stateVersion() {
	if r.Done() {
		return
	}
	var version [3]int64
	for i := range version {
		version[i] = r.Int()
		r.Accept(',')
	}
	// Some numbers stood for a neighbour with XNACK on, and name no processor now.
	id := fmt.Sprintf("gfx%d%d%x", version[0], version[1], version[2])
	if _, err := amdgpu.ParseTarget(id); err == nil {
		r.stateTarget(id)
	}
}

func (r *reader) stateWave(kernel string, wave int) {
	t := r.target()
	if t == nil {
		return
	}
	choice := amdgpu.TargetChoice{ID: t.Processor(), WaveSize: r.file.options.Target.WaveSize}
	if _, err := choice.Resolve(amdgpu.TargetChoice{WaveSize: wave}); err != nil {
		r.Fail(err)
	}
	if r.stated.waves == nil {
		r.stated.waves, r.stated.firstWave = map[string]int{}, wave
	}
	r.stated.waves[kernel] = wave
}

// isMisread reports whether the source has stated another target than its code was read for.
func (r *reader) isMisread() bool {
	if r.parser == nil {
		return false
	}
	t := r.parser.Target()
	for _, wave := range r.stated.waves {
		if wave != t.WaveSize() {
			return true
		}
	}
	stated, err := r.file.options.Target.Resolve(amdgpu.TargetChoice{ID: r.stated.target})
	return err == nil && stated.String() != t.String()
}

// Predefined implements [macro.Assembler].
func (r *reader) Predefined(name string) (int64, bool) {
	switch name {
	case ".amdgcn.gfx_generation_number", ".option.machine_version_major":
		return int64(r.version().Major), true
	case ".amdgcn.gfx_generation_minor", ".option.machine_version_minor":
		return int64(r.version().Minor), true
	case ".amdgcn.gfx_generation_stepping", ".option.machine_version_stepping":
		return int64(r.version().Stepping), true
	case "UC_VERSION_GFX7":
		return 0, true
	case "UC_VERSION_GFX10":
		return 4, true
	case "UC_VERSION_GFX11":
		return 6, true
	case "UC_VERSION_GFX12":
		return 9, true
	case "UC_VERSION_W64_BIT":
		return 1 << 13, true
	case "UC_VERSION_W32_BIT":
		return 1 << 14, true
	case "UC_VERSION_MDP_BIT":
		return 1 << 15, true
	}
	return 0, false
}

func (r *reader) version() amdgpu.Version {
	if t := r.target(); t != nil {
		return t.Version()
	}
	return amdgpu.Version{}
}

// Call implements [macro.Assembler], for the functions with which LLVM counts a kernel's registers.
func (r *reader) Call(name string, args []int64) (int64, bool) {
	const accumulatorAlignment = 4
	switch t := r.target(); {
	case t == nil:
	case name == "totalnumvgprs" && len(args) == 2:
		agprs, vgprs := args[0], args[1]
		if t.Has(feature.GFX90AInsts) && agprs > 0 {
			return int64(align.Up(uint64(vgprs), accumulatorAlignment)) + agprs, true
		}
		return max(agprs, vgprs), true
	case name == "instprefsize" && len(args) == 1 && t.Generation() >= 11:
		const cacheLine = 128
		return min((args[0]+cacheLine-1)/cacheLine, lo.Ternary[int64](t.Generation() == 11, 63, 255)), true
	case name == "extrasgprs" && len(args) == 3:
		return extraSGPRs(t, args[0] != 0, args[1] != 0, args[2] != 0), true
	}
	return 0, false
}

// extraSGPRs returns how many SGPRs are taken by the special registers that follow the numbered ones.
func extraSGPRs(t *amdgpu.Target, vcc, flatScratch, xnack bool) int64 {
	switch generation := t.Generation(); {
	case generation >= 8 && generation <= 9 && (flatScratch || t.Has(feature.ArchitectedFlatScratch)):
		return 6
	case generation >= 8 && generation <= 9 && xnack, generation < 8 && flatScratch:
		return 4
	case vcc:
		return 2
	}
	return 0
}
