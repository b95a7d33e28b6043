package asm

import (
	"math"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// A kernel is what a source declares of one. Its counts may depend on functions that come later.
type kernel struct {
	name   string
	pos    diag.Pos
	fields map[string]*macro.Closure
}

func (r *reader) openKernel(name string) *kernel {
	k := &kernel{name: name, pos: r.addSite(r.Here(), otherSite, 0, 0), fields: map[string]*macro.Closure{}}
	r.info(name).kernel = k
	return k
}

func (r *reader) readField(k *kernel, name string) {
	start := r.At
	value := r.Expression()
	switch r.End(); name {
	case "wavefront_size32", "enable_wavefront_size32":
		if r.version().Major >= 10 || value.N != 0 {
			r.stateWave(k.name, 64>>min(uint64(value.N), 1))
		}
	case "wavefront_size":
		r.stateWave(k.name, 1<<min(uint64(value.N), 8))
	case "next_free_vgpr", "next_free_sgpr", "accum_offset", "granulated_workitem_vgpr_count", "granulated_wavefront_sgpr_count",
		"reserve_vcc", "reserve_xnack_mask", "reserve_flat_scratch":
		k.fields[name] = r.Capture(r.Text[start:])
	}
}

// kernelCodeSize is the size of the header that stands before a kernel's code in code object version 2.
const kernelCodeSize = 256

func (r *reader) readKernelCode() {
	s, name := r.current, ""
	if len(s.labels) > 0 {
		name = s.labels[len(s.labels)-1].name
	}
	// Labels that are local to the file may follow the kernel's own.
	for i := len(s.labels) - 1; i >= 0 && s.labels[i].index == len(s.insts) && isLocal(name); i-- {
		name = s.labels[i].name
	}
	k := r.openKernel(name)
	synonyms := strings.NewReplacer("compute_pgm_rsrc1_vgprs", "granulated_workitem_vgpr_count",
		"compute_pgm_rsrc1_sgprs", "granulated_wavefront_sgpr_count")
	r.Block(".end_amd_kernel_code_t", func() {
		if !r.Done() {
			field := synonyms.Replace(r.Name())
			r.Expect('=')
			r.readField(k, field)
		}
	})
	r.skip(kernelCodeSize)
}

// descriptor returns nil if the counts are not stated, or depend on code in another file.
func (k *kernel) descriptor(t *amdgpu.Target) *amdgpu.KernelDescriptor {
	field := func(name string) (int, bool) {
		if k.fields[name] == nil {
			return 0, false
		}
		v := k.fields[name].Value()
		return int(min(max(v.N, 0), math.MaxInt16)), v.IsNumber()
	}
	vgprs, hasVGPRs := field("next_free_vgpr")
	sgprs, hasSGPRs := field("next_free_sgpr")
	accumOffset, hasOffset := field("accum_offset")
	vgprGranules, isRounded := field("granulated_workitem_vgpr_count")
	if isRounded {
		const sgprGranule, vgprLanes = 8, 256
		sgprGranules, isStated := field("granulated_wavefront_sgpr_count")
		vgprs, sgprs = (vgprGranules+1)*vgprLanes/t.WaveSize(), (sgprGranules+1)*sgprGranule
		if !isStated || t.Generation() >= 10 {
			sgprs = t.NumSGPRs()
		}
		hasVGPRs, hasSGPRs = true, true
	}
	if !hasVGPRs || !hasSGPRs || !hasOffset && t.Has(feature.GFX90AInsts) {
		return nil
	}
	d := t.NewKernelDescriptor(vgprs, sgprs, accumOffset)
	d.Pos, d.Rounded, d.ReservedSGPRs = k.pos, isRounded, 0
	if !isRounded {
		d.ReservedSGPRs = k.reservedSGPRs(t)
	}
	return d
}

// reservedSGPRs takes a special register to be reserved unless the source is known to decline it.
func (k *kernel) reservedSGPRs(t *amdgpu.Target) int {
	reserves := func(name string) bool {
		if k.fields[name] == nil {
			return true
		}
		v := k.fields[name].Value()
		return !v.IsNumber() || v.N != 0
	}
	switch {
	case t.Has(feature.ArchitectedFlatScratch), t.HasReg(amdgpu.FlatScratch) && reserves("reserve_flat_scratch"):
		return t.ReservedSGPRs(amdgpu.FlatScratch)
	case t.HasReg(amdgpu.XNACKMask) && t.XNACK() != amdgpu.Off && reserves("reserve_xnack_mask"):
		return t.ReservedSGPRs(amdgpu.XNACKMask)
	case reserves("reserve_vcc"):
		return t.ReservedSGPRs(amdgpu.VCC)
	}
	return 0
}
