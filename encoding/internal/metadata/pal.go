package metadata

import (
	"cmp"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/launch"
)

// A Shader is the entry point of one of PAL's hardware stages.
type Shader struct {
	Symbol string
	*launch.Metadata
}

// A stage says which registers concern a hardware stage, by their numbers in PAL's metadata.
type stage struct {
	name      string
	resources int64 // its PGM_RSRC1, which every stage in use has
	// wave32 is the register whose bit selects that wave size, or 0 for a stage that has no choice.
	wave32, bit int64
}

const (
	stagesEnabled     = 0xa2d5 // VGT_SHADER_STAGES_EN
	pixelInputControl = 0xa1b6 // SPI_PS_IN_CONTROL
	computeResources  = 0x2e12 // COMPUTE_PGM_RSRC1
	dispatchInitiator = 0x2e00 // COMPUTE_DISPATCH_INITIATOR
	// The oldest form keeps the counts under numbers of no real register, one for each stage in the order below.
	firstVGPRCount, firstSGPRCount = 0x10000021, 0x10000028
)

var stages = [...]stage{
	{"ls", 0x2d4a, 0, 0},
	{"hs", 0x2d0a, stagesEnabled, 21},
	{"es", 0x2cca, 0, 0},
	{"gs", 0x2c8a, stagesEnabled, 22},
	{"vs", 0x2c4a, stagesEnabled, 23},
	{"ps", 0x2c0a, pixelInputControl, 15},
	{"cs", computeResources, dispatchInitiator, 15},
}

// IsStageName reports whether a symbol is named as PAL names its entry points, such as "_amdgpu_ps_main".
func IsStageName(symbol string) bool {
	return strings.HasPrefix(symbol, "_amdgpu_") && strings.HasSuffix(symbol, "_main")
}

// FromRegisters reads PAL's oldest form: the number of a register and its value, in turn.
func FromRegisters(pairs []uint32) *Document {
	registers := map[int64]int64{}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		registers[int64(pairs[0])] |= int64(pairs[1])
	}
	return &Document{Shaders: shadersOf(nil, registers)}
}

func readPipeline(r *reader) []Shader {
	stated, registers := map[string]Shader{}, map[int64]int64{}
	hasFunctions := false
	for key := range r.keys() {
		switch key {
		case ".hardware_stages":
			for name := range r.keys() {
				stated[name] = readStage(r)
			}
		case ".shader_functions":
			hasFunctions = true
		case ".registers":
			for register := range entries(r, r.number) {
				registers[register] = max(r.number(), 0)
			}
		}
	}
	// LLVM sums up callable functions in the compute stage's registers, without their wave size.
	if _, hasCompute := stated[".cs"]; hasFunctions && !hasCompute {
		delete(registers, computeResources)
	}
	return shadersOf(stated, registers)
}

func readStage(r *reader) Shader {
	s := Shader{Metadata: launch.NewMetadata()}
	for key := range r.keys() {
		switch key {
		case ".entry_point_symbol":
			s.Symbol = r.string()
		case ".entry_point": // the symbol, until the other key was added
			s.Symbol = cmp.Or(s.Symbol, r.string())
		default:
			readProperty(r, key, s.Metadata)
		}
	}
	return s
}

// shadersOf takes from the registers what the stages leave unstated.
func shadersOf(stated map[string]Shader, registers map[int64]int64) []Shader {
	var shaders []Shader
	for i, stage := range stages {
		s, isStated := stated["."+stage.name]
		_, hasRegisters := registers[stage.resources]
		if !isStated && !hasRegisters {
			continue
		}
		s = Shader{cmp.Or(s.Symbol, "_amdgpu_"+stage.name+"_main"), cmp.Or(s.Metadata, launch.NewMetadata())}
		if _, hasChoice := registers[stage.wave32]; s.WaveSize == launch.Unstated && stage.wave32 != 0 && (hasRegisters || hasChoice) {
			s.WaveSize = 64 >> (registers[stage.wave32] >> stage.bit & 1)
		}
		if count, ok := registers[firstVGPRCount+int64(i)]; ok {
			s.VGPRs = int(count)
		}
		if count, ok := registers[firstSGPRCount+int64(i)]; ok {
			s.SGPRs = int(count)
		}
		shaders = append(shaders, s)
	}
	return shaders
}

// Descriptor returns nil unless the metadata counts the shader's VGPRs. Which registers hold what is up to the driver.
func (s Shader) Descriptor(t *amdgpu.Target) *amdgpu.KernelDescriptor {
	fields := launch.Unknown(t)
	if s.VGPRs <= 0 || fields.SetRegisters(s.VGPRs, s.SGPRs) != nil {
		return nil
	}
	if s.SGPRs <= 0 {
		fields.Forget(launch.SGPRBlocks)
	}
	fields.SetMetadata(func() (*launch.Metadata, error) { return s.Metadata, nil })
	return t.KernelDescriptorOf(fields)
}

// WaveChoice returns a stated wave size, or 0 if it is none or the processor has only one.
func WaveChoice(t *amdgpu.Target, stated int) int {
	if stated != 32 && stated != 64 || t.Generation() < 10 {
		return 0
	}
	if _, err := t.WithWaveSize(32 + 64 - t.WaveSize()); err != nil {
		return 0
	}
	return stated
}
