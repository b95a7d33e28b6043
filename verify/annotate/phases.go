package annotate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// wordBytes is the width of a bank.
const wordBytes = 4

// A schedule is how LDS serves one kind of access. Only lanes of the same phase can collide.
// The sources are named in docs/annotate.md.
type schedule struct {
	banks   int
	phases  []uint64 // sets of lanes
	assumes string   // empty where a source gives this schedule
}

// scheduleOf returns the schedule of an access with elements of some bytes, or else why it has none.
func scheduleOf(t *amdgpu.Target, access *amdgpu.Access, bytes int) (s schedule, unknown string) {
	isRead := access.Kind == amdgpu.LoadAccess
	switch {
	case t.Has(feature.Ldsbankcount16) || t.Has(feature.GFX1250Insts) || t.Generation() > 12:
		return s, "the banks of " + t.Processor() + " are not documented"
	case access.Kind == amdgpu.OtherAccess || access.Is(amdgpu.FromSecondPlace) || bytes < 1 || bytes > 4*wordBytes:
		return s, "the phases of this kind of access are not documented"
	}
	// A phase has as many lanes as fill the banks once. Three words take the room of four.
	s.banks = 32
	if t.Has(feature.GFX950Insts) && isRead {
		s.banks = 64
	}
	words := ceilDiv(bytes, wordBytes)
	if words == 3 {
		words = 4
	}
	switch run := uint64(1)<<(s.banks/words) - 1; {
	case isRead && words == 4 && s.banks == 64:
		s.phases = inEachHalf(t, 0x0ff0f00f, 0xf00f0ff0)
	case isRead && words == 4 && t.Generation() < 12:
		s.phases = inEachHalf(t, 0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000)
	default:
		for first := 0; first < t.WaveSize(); first += s.banks / words {
			s.phases = append(s.phases, run<<first)
		}
	}
	if what := undocumented(t, access, bytes); what != "" {
		s.assumes = "the usual phases: none are documented for " + what
	}
	return s, ""
}

// inEachHalf repeats the phases of lanes 0 to 31 for the rest of a wave.
func inEachHalf(t *amdgpu.Target, phases ...uint64) []uint64 {
	if t.WaveSize() == 64 {
		for _, phase := range phases {
			phases = append(phases, phase<<32)
		}
	}
	return phases
}

// undocumented names the kind of an access whose phases no source gives. It is empty for any other.
func undocumented(t *amdgpu.Target, access *amdgpu.Access, bytes int) string {
	isRDNA, isRead := t.Generation() >= 10, access.Kind == amdgpu.LoadAccess
	switch {
	case access.Kind == amdgpu.AtomicAccess:
		return "atomics"
	case access.Kind == amdgpu.LoadToLDS:
		return "loads into LDS"
	case access.Is(amdgpu.TransposedAccess):
		return "transposed reads"
	case bytes == 3*wordBytes:
		return "96-bit accesses"
	case isRDNA && t.WaveSize() == 64:
		return "wave64"
	case t.Generation() == 10, t.Generation() < 9 && bytes > 2*wordBytes:
		return t.Processor()
	case !isRead && (isRDNA || t.Has(feature.GFX950Insts)):
		return "writes on " + t.Processor()
	}
	return ""
}
