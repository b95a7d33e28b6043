// Package ldssize judges accesses past the end of a kernel's LDS. The rule belongs to package kernel, but its addresses
// come from package race, which runs the workgroup.
package ldssize

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/pass"
)

// Rule is the rule that [Limit.Exceeded] applies.
var Rule = diag.Rule{
	ID:      "kernel/lds-size",
	Why:     "Past the LDS that a workgroup was given, writes are dropped and reads return 0, without a fault.",
	Targets: "all", Source: "AMD's ISA manuals, on addresses that are out of range",
	Example: diag.Example{Processor: "gfx900", Bad: example(128), Good: example(256)},
}

func example(bytes int) string {
	return fmt.Sprintf(`.p2align 8
k:
v_and_b32 v1, 63, v0
v_lshlrev_b32 v1, 2, v1
ds_add_u32 v1, v0
s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 8
.amdhsa_group_segment_fixed_size %d
.end_amdhsa_kernel`, bytes)
}

// FarAway is where the addresses start with which hand-written kernels switch a lane's access off.
const FarAway = 1 << 20

// Most returns how many bytes of LDS a workgroup can have.
func Most(t *amdgpu.Target) int {
	switch {
	case t.Has(feature.Addressablelocalmemorysize327680):
		return 320 << 10
	case t.Has(feature.Addressablelocalmemorysize163840):
		return 160 << 10
	case t.Has(feature.Addressablelocalmemorysize32768):
		return 32 << 10
	}
	return 64 << 10
}

// A Limit is the end of a kernel's LDS.
type Limit struct {
	Bytes int // the first address that lies outside

	f       *amdgpu.Function
	options pass.Options
}

// Of returns the limit of a kernel. Where the launch is left to choose the size, it is the processor's.
func Of(f *amdgpu.Function, options pass.Options) Limit {
	limit := Limit{Bytes: Most(f.Target), f: f, options: options}
	d := f.Launch()
	if d == nil || !d.IsKnown(launch.GroupSegmentSize) {
		return limit
	}
	switch fixed := d.Get(launch.GroupSegmentSize); {
	case options.Launch.HasLDS:
		limit.Bytes = min(limit.Bytes, fixed+options.Launch.LDS)
	case fixed > 0 && !asksForMore(d):
		limit.Bytes = min(limit.Bytes, fixed)
	}
	return limit
}

// asksForMore reports whether an argument shows that the launch adds LDS.
func asksForMore(d *launch.Descriptor) bool {
	m, _ := d.Metadata() // package kernel reports what cannot be read
	return m != nil && slices.ContainsFunc(m.Arguments, func(a launch.Argument) bool {
		return a.Kind == "dynamic_shared_pointer" || a.Kind == "hidden_dynamic_lds_size"
	})
}

// lacksShape reports whether a workgroup has several dimensions whose sizes nothing states, so that any ID is a guess.
func (l Limit) lacksShape() bool {
	d := l.f.Launch()
	if d == nil || !d.Has(launch.WorkItemIDs) || l.options.Launch.Workgroup[0] != 0 {
		return false
	}
	m, _ := d.Metadata()
	return m == nil || m.RequiredWorkgroupSize[0] == 0
}

// A Witness is a lane that accesses a byte past the limit.
type Witness struct {
	Wave, Lane, Byte int
	IsAssumed        bool // whether it takes a guessed branch, or a guessed size of the workgroup, to get there
}

// Exceeded returns the finding for an access past the limit, and false if there is to be none.
func (l Limit) Exceeded(in *amdgpu.Inst, w Witness) (pass.Finding, bool) {
	if w.Byte < l.Bytes || w.Byte >= FarAway || w.IsAssumed && l.lacksShape() || l.options.Skips(&Rule, in) {
		return pass.Finding{}, false
	}
	most := Most(l.f.Target)
	finding := diag.Finding{
		Rule: &Rule, Severity: diag.SeverityWarning, At: in.Label(amdgpu.NoReg, ""),
		Message: fmt.Sprintf("lane %d of wave %d accesses byte %d of LDS, but ", w.Lane, w.Wave, w.Byte),
		Cure:    "check the address, or raise " + launch.GroupSegmentSize.String(),
	}
	isCertain := w.Byte >= most || l.options.Launch.HasLDS
	switch {
	case w.Byte >= most:
		finding.Message += fmt.Sprintf("a workgroup of %s has at most %d", l.f.Target.Processor(), most)
		finding.Cure = "check the address"
	case isCertain:
		finding.Message += fmt.Sprintf("the descriptor and the launch give only %d", l.Bytes)
	default:
		finding.Message += fmt.Sprintf("the descriptor asks for only %d", l.Bytes)
		finding.Cure += "; if the launch adds LDS, say how much with --lds"
	}
	if w.IsAssumed && w.Wave > 0 {
		finding.Cure += "; if workgroups have no such wave, give their size with --workgroup"
	}
	if isCertain && !w.IsAssumed || l.options.Profile == diag.Strict {
		finding.Severity = diag.SeverityError
	}
	return pass.Finding{Finding: finding, Inst: in}, true
}
