package kernel

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/internal/ldssize"
)

const (
	entryAlignment   = 256
	maxWorkgroupSize = 1024
)

// checkDescriptor reads the metadata, and applies the rules that need no code.
func (c *checker) checkDescriptor() {
	m, err := c.launch.Metadata()
	if err != nil {
		c.warnf(&metadataRule, c.firstInst(), amdgpu.NoReg, "the kernel's metadata cannot be read, so nothing is checked against it: %v", err).
			cure("mend the metadata; the runtime needs it to launch the kernel")
	}
	if c.metadata = m; m == nil {
		c.metadata = launch.NewMetadata()
	}
	c.checkEntry()
	c.checkFields()
	c.checkAgreement()
	c.checkRegisterCounts()
	c.checkMetadata()
}

// firstInst is what a finding about the whole kernel belongs to.
func (c *checker) firstInst() *amdgpu.Inst {
	b, _ := lo.Find(c.Function.Blocks, func(b *amdgpu.Block) bool { return len(b.Insts) > 0 })
	return &b.Insts[0]
}

// fieldf is like findf, for a field of the descriptor. In source, the finding stands at the field's directive.
func (c *checker) fieldf(isCertain bool, rule *diag.Rule, field launch.Field, format string, args ...any) report {
	r := c.findf(isCertain, rule, c.firstInst(), amdgpu.NoReg, format, args...)
	if pos := c.posOf(field); pos != 0 {
		r.Related, r.At = append(r.Related, r.Inst.Label(amdgpu.NoReg, "the kernel starts here")), diag.Label{Pos: pos}
	}
	return r
}

func (c *checker) seeField(r report, field launch.Field) report {
	if pos := c.posOf(field); pos != 0 {
		r.Related = append(r.Related, diag.Label{Pos: pos, Text: "declared here"})
	}
	return r
}

// posOf returns 0 in a binary and in MIR.
func (c *checker) posOf(field launch.Field) diag.Pos {
	if c.Function.Descriptor == nil {
		return 0
	}
	return lo.CoalesceOrEmpty(c.launch.Pos(field), c.Function.Descriptor.Pos)
}

func (c *checker) checkEntry() {
	const cure = "put `.p2align 8` before the kernel's label"
	switch d := c.launch; {
	case d.EntryAlignment == 0 || d.EntryAlignment >= entryAlignment:
	case d.Entry%entryAlignment != 0:
		c.errorf(&entryRule, c.firstInst(), amdgpu.NoReg, "the kernel starts %d bytes past a multiple of %d, so its waves start that much too early",
			d.Entry%entryAlignment, entryAlignment).cure(cure)
	default:
		c.errorf(&entryRule, c.firstInst(), amdgpu.NoReg, "the kernel's section is aligned to only %d bytes, but waves can start only at a multiple of %d",
			d.EntryAlignment, entryAlignment).cure(cure)
	}
}

func (c *checker) checkFields() {
	d := c.launch
	if count, needed := d.Get(launch.UserSGPRs), d.EnabledUserSGPRs(); d.IsKnown(launch.UserSGPRs) && count < needed {
		c.fieldf(true, &descriptorRule, launch.UserSGPRs, "the descriptor enables %d user SGPRs, but counts only %d", needed, count).
			cure("set %s to %d", launch.UserSGPRs, needed)
	}
	if size, most := d.Get(launch.GroupSegmentSize)+c.addedLDS(), ldssize.Most(c.t); size > most {
		c.fieldf(true, &descriptorRule, launch.GroupSegmentSize, "the kernel needs %d bytes of LDS, but a workgroup of %s has at most %d", size, c.t.Processor(), most).
			cure("use less LDS")
	}
	preloaded, size := dwordSize*(d.Get(launch.PreloadOffset)+d.Get(launch.PreloadLength)), c.segmentSize()
	if d.Has(launch.PreloadLength) && size > 0 && preloaded >= size+dwordSize {
		c.fieldf(true, &descriptorRule, launch.PreloadLength, "the descriptor preloads the arguments up to byte %d, but there are only %d", preloaded-1, size).
			cure("lower %s", launch.PreloadLength)
	}
}

func (c *checker) addedLDS() int { return lo.Ternary(c.options.Launch.HasLDS, c.options.Launch.LDS, 0) }

// checkAgreement compares what both the descriptor and the metadata state. Some loaders go by one, and some by the other.
func (c *checker) checkAgreement() {
	d, m := c.launch, c.metadata
	for _, size := range []struct {
		field  launch.Field
		stated int
		of     string
	}{
		{launch.KernargSize, m.KernargSize, "arguments"},
		{launch.GroupSegmentSize, m.GroupSegmentSize, "LDS"},
		{launch.PrivateSegmentSize, m.PrivateSegmentSize, "scratch memory"},
	} {
		declared := d.Get(size.field)
		isUnstated := size.stated == launch.Unstated || !d.IsKnown(size.field) || size.field == launch.KernargSize && declared == 0
		if !isUnstated && declared != size.stated {
			c.fieldf(true, &metadataRule, size.field, "the descriptor has %d bytes of %s, but the metadata has %d", declared, size.of, size.stated).
				cure("make %s and the metadata agree", size.field)
		}
	}
	if lanes := lo.Ternary(d.Has(launch.Wave32), 32, 64); m.WaveSize != launch.Unstated && d.IsKnown(launch.Wave32) && m.WaveSize != lanes && !c.t.Has(feature.GFX1250Insts) {
		c.fieldf(true, &metadataRule, launch.Wave32, "the descriptor has waves of %d lanes, but the metadata has %d", lanes, m.WaveSize).
			cure("make the descriptor and .wavefront_size agree")
	}
	if d.IsKnown(launch.DynamicStack) && d.Has(launch.DynamicStack) != m.UsesDynamicStack && m.PrivateSegmentSize != launch.Unstated {
		c.fieldf(false, &metadataRule, launch.DynamicStack, "only one of the descriptor and the metadata says that the kernel has a dynamic stack").
			cure("make %s and .uses_dynamic_stack agree", launch.DynamicStack)
	}
}

// checkRegisterCounts only warns, since the hardware goes by the descriptor, against which package verify checks the code.
func (c *checker) checkRegisterCounts() {
	if !c.launch.IsKnown(launch.VGPRBlocks) {
		return
	}
	if allocated, _ := c.launch.Registers(); c.metadata.VGPRs > allocated {
		c.fieldf(false, &metadataRule, launch.VGPRBlocks, "the descriptor allocates %d VGPRs, but the metadata says that the kernel uses %d", allocated, c.metadata.VGPRs).
			cure("make .amdhsa_next_free_vgpr and .vgpr_count agree")
	}
}

// checkMetadata finds where the metadata contradicts itself, or the launch. A wrong list of arguments is only a
// warning, since a launch may pass them as one block.
func (c *checker) checkMetadata() {
	m, first := c.metadata, c.firstInst()
	if a, isPast := lo.Find(m.Arguments, func(a launch.Argument) bool { return a.Offset+a.Size > m.KernargSize }); isPast && m.KernargSize != launch.Unstated {
		c.fieldf(false, &metadataRule, launch.KernargSize, "%s ends at byte %d, but the metadata has only %d bytes of arguments", describe(&a), a.Offset+a.Size, m.KernargSize).
			cure("raise .kernarg_segment_size")
	}
	for i := 1; i < len(m.Arguments); i++ {
		if a, b := m.Arguments[i-1], m.Arguments[i]; a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size {
			c.fieldf(false, &metadataRule, launch.KernargSize, "in the metadata, %s overlaps %s", describe(&a), describe(&b)).cure("check their offsets and sizes")
			break
		}
	}
	most := lo.Ternary(m.MaxWorkgroupSize > 0, min(m.MaxWorkgroupSize, maxWorkgroupSize), maxWorkgroupSize)
	switch required, given := m.RequiredWorkgroupSize, c.options.Launch.Workgroup; {
	case volume(required) > most:
		c.errorf(&metadataRule, first, amdgpu.NoReg, "the metadata requires workgroups of %d work-items, but at most %d are allowed", volume(required), most).
			cure("make .reqd_workgroup_size and .max_flat_workgroup_size agree")
	case volume(required) == 0 && volume(given) > most:
		c.errorf(&metadataRule, first, amdgpu.NoReg, "the launch has workgroups of %d work-items, but at most %d are allowed", volume(given), most).
			cure("launch smaller workgroups, or raise .max_flat_workgroup_size")
	}
}

func volume(size [3]int) int { return size[0] * size[1] * size[2] }
