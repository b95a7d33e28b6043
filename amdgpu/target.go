package amdgpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A Version is a processor's number: gfx90a is {9, 0, 10}.
type Version struct{ Major, Minor, Stepping int }

// An ISA numbers a set of instructions in one wave size. Targets with equal ISAs encode alike.
// It is an index for tables, and may change between releases.
type ISA uint8

// NumISAs is the number of instruction sets that LLVM 22 has.
//
// Deprecated: newer processors have higher numbers. Use [ISALimit].
const NumISAs = 29

// ISALimit is above every [ISA], in this release and in later ones.
const ISALimit = 64

const noISA ISA = 0xff

// A Setting says what code assumes of a feature that the driver can switch, such as XNACK.
type Setting uint8

// The settings.
const (
	Unsupported Setting = iota // the processor lacks the feature
	Any                        // the code must run with the feature on or off
	Off
	On
)

type (
	featureSet [4]uint64
	extraSet   [extraWords]uint64
)

type processor struct {
	name         string
	version      Version
	elfMachine   uint8
	isa32, isa64 ISA
	features     featureSet
	extras       extraSet
}

type processorAlias struct{ alias, name string }

// A Target is a processor, with its settings and a wave size. It comes from [ParseTarget] or
// [TargetChoice.Resolve], and is immutable.
type Target struct {
	processor
	isa            ISA
	waveSize       int
	xnack, sramECC Setting
}

// Processors returns the names of all processors, oldest generation first.
func Processors() []string {
	names := make([]string, len(processors))
	for i := range processors {
		names[i] = processors[i].name
	}
	return names
}

// ParseTarget reads a processor ("gfx942", "tonga"), a target ID ("gfx90a:xnack-") or one with its triple
// ("amdgcn-amd-amdhsa--gfx90a:xnack-", "amdgpu9.42-amd-amdhsa--gfx942").
// The wave size is the processor's default: 32 from GFX10 on, else 64.
func ParseTarget(id string) (*Target, error) {
	name, settings := splitTargetID(strings.ToLower(strings.TrimSpace(id)))
	p, found := findProcessor(name)
	if !found {
		return nil, fmt.Errorf("unknown processor %q%s", name, diag.Suggest(name, slices.Values(Processors())))
	}
	t := newTarget(p)
	for _, setting := range settings {
		if err := t.apply(setting); err != nil {
			return nil, fmt.Errorf("target %q: %w", id, err)
		}
	}
	return t, nil
}

func splitTargetID(id string) (name string, settings []string) {
	if parts := strings.SplitN(id, "-", 5); len(parts) == 5 && (parts[0] == "amdgcn" || strings.HasPrefix(parts[0], "amdgpu")) {
		if id = parts[4]; id == "" || id[0] == ':' {
			id = processorOfArchitecture(parts[0]) + id
		}
	}
	// Code object version 3 lists the features that are on: gfx906+xnack+sram-ecc.
	if parts := strings.Split(id, "+"); len(parts) > 1 && !strings.Contains(id, ":") {
		for _, on := range parts[1:] {
			settings = append(settings, strings.ReplaceAll(on, "-", "")+"+")
		}
		return parts[0], settings
	}
	parts := strings.Split(id, ":")
	return parts[0], parts[1:]
}

// processorOfArchitecture returns the processor that an architecture of LLVM 23 stands for: amdgpu9.42 is gfx942,
// and amdgpu9.4 is gfx9-4-generic.
func processorOfArchitecture(architecture string) string {
	version, isVersioned := strings.CutPrefix(architecture, "amdgpu")
	switch major, rest, _ := strings.Cut(version, "."); {
	case !isVersioned || version == "":
		return ""
	case len(rest) > 1:
		return "gfx" + major + rest
	}
	return "gfx" + strings.ReplaceAll(version, ".", "-") + "-generic"
}

func findProcessor(name string) (processor, bool) {
	if name == "gfx940" || name == "gfx941" {
		name = "gfx942" // early steppings with the same instructions, which LLVM has dropped
	}
	if i := slices.IndexFunc(processorAliases[:], func(a processorAlias) bool { return a.alias == name }); i >= 0 {
		name = processorAliases[i].name
	}
	i := slices.IndexFunc(processors[:], func(p processor) bool { return p.name == name })
	return processors[max(i, 0)], i >= 0
}

func newTarget(p processor) *Target {
	t := &Target{processor: p, isa: p.isa32, waveSize: 32}
	if p.isa32 == noISA {
		t.isa, t.waveSize = p.isa64, 64
	}
	if t.Has(feature.XNACKSupport) || t.Has(feature.XNACK) {
		t.xnack = Any
	}
	if t.Has(feature.SRAMECCSupport) {
		t.sramECC = Any
	}
	return t
}

func (t *Target) apply(setting string) error {
	name := strings.TrimRight(setting, "+-")
	field := map[string]*Setting{"xnack": &t.xnack, "sramecc": &t.sramECC}[name]
	value, signed := map[string]Setting{"+": On, "-": Off}[setting[len(name):]]
	switch {
	case field == nil || !signed:
		return fmt.Errorf("unknown setting %q: want xnack or sramecc, followed by + or -", setting)
	case *field != Unsupported:
		*field = value
	case value == On:
		return fmt.Errorf("%s does not support %s", t.name, name)
	}
	return nil
}

// WithWaveSize returns the same target for waves of 32 or 64 lanes.
func (t *Target) WithWaveSize(lanes int) (*Target, error) {
	isa, valid := map[int]ISA{32: t.isa32, 64: t.isa64}[lanes]
	if !valid || isa == noISA {
		return nil, fmt.Errorf("%s has no wave size %d", t.name, lanes)
	}
	changed := *t
	changed.isa, changed.waveSize = isa, lanes
	return &changed, nil
}

// Processor returns the processor's name, such as "gfx90a".
func (t *Target) Processor() string { return t.name }

// Version returns the processor's number.
func (t *Target) Version() Version { return t.version }

// Generation returns the major version: 9 for GFX9 and CDNA.
func (t *Target) Generation() int { return t.version.Major }

// IsKnown reports whether siren has the processor's instructions and rules. The newest ones it knows only by name.
func (t *Target) IsKnown() bool { return t.Supports(op.S_ENDPGM) }

// ELFMachine returns the processor's number in the e_flags of a code object.
func (t *Target) ELFMachine() uint8 { return t.elfMachine }

// ISA returns the target's instruction set.
func (t *Target) ISA() ISA { return t.isa }

// WaveSize returns the number of lanes in a wave.
func (t *Target) WaveSize() int { return t.waveSize }

// XNACK says whether memory accesses may be replayed after a page fault.
func (t *Target) XNACK() Setting { return t.xnack }

// SRAMECC says whether registers and caches are error-corrected.
func (t *Target) SRAMECC() Setting { return t.sramECC }

// Has reports whether the processor has a feature.
func (t *Target) Has(f feature.Feature) bool { return t.features[f/64]>>(f%64)&1 != 0 }

// HasExtra reports whether the processor has one of the features that came after [feature.Feature] was full.
func (t *Target) HasExtra(e feature.Extra) bool {
	return int(e/64) < len(t.extras) && t.extras[e/64]>>(e%64)&1 != 0
}

// VCC returns the part of VCC that holds a lane mask in this wave size.
func (t *Target) VCC() Reg { return VCC.Slice(0, t.waveSize/32) }

// EXEC returns the part of EXEC that holds a lane mask in this wave size.
func (t *Target) EXEC() Reg { return EXEC.Slice(0, t.waveSize/32) }

// String returns the target ID, such as "gfx90a:xnack-".
func (t *Target) String() string {
	return t.name + t.sramECC.suffix("sramecc") + t.xnack.suffix("xnack")
}

func (s Setting) suffix(name string) string {
	return map[Setting]string{On: ":" + name + "+", Off: ":" + name + "-"}[s]
}
