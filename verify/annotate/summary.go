package annotate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// Summary returns sentences about the function as a whole: its occupancy, its live registers, and the caveats.
func (f *Function) Summary() []string {
	var lines []string
	if f.Occupancy != nil {
		lines = f.sentences()
	}
	if peak := f.peak(); peak != nil {
		lines = append(lines, "live at most: "+peak.spelt())
	}
	return slices.Concat(lines, lo.Map(f.Caveats, func(text string, _ int) string { return "note: " + text }))
}

// peak returns the highest count of each kind, or nil if they are not known.
func (f *Function) peak() *Live {
	if len(f.Instructions) == 0 || f.Instructions[0].Live == nil {
		return nil
	}
	var peak Live
	for i := range f.Instructions {
		live := f.Instructions[i].Live
		peak = Live{max(peak.VGPRs, live.VGPRs), max(peak.AGPRs, live.AGPRs), max(peak.SGPRs, live.SGPRs)}
	}
	return &peak
}

func (l *Live) spelt() string {
	return diag.Counted(l.VGPRs, "VGPR") + lo.Ternary(l.AGPRs > 0, ", "+diag.Counted(l.AGPRs, "AGPR"), "") + ", " + diag.Counted(l.SGPRs, "SGPR")
}

func (o *Occupancy) sentences() []string {
	causes := lo.Map(o.LimitedBy, func(r Resource, _ int) string { return r.noun() })
	lines := []string{fmt.Sprintf("occupancy: %d of %d waves per SIMD, limited by %s", o.Waves, o.MostWaves, strings.Join(causes, " and "))}
	if o.NextWaves > 0 {
		lines = append(lines, "next step: "+o.nextStep())
	}
	uses := lo.FilterMap(o.Limits, func(l Limit, _ int) (string, bool) {
		return fmt.Sprintf("%d of %s", l.Used, l.Resource.amount(l.Most)), l.Most > 0 && (l.Used > 0 || o.Workgroups != nil)
	})
	lines = append(lines, "uses, of what this occupancy allows: "+strings.Join(uses, ", "))
	if o.Workgroups != nil {
		lines = append(lines, fmt.Sprintf("whole workgroups of %d that fit at once: %d", o.limit(Workgroup).Used, *o.Workgroups))
	}
	return lines
}

func (o *Occupancy) nextStep() string {
	cuts := lo.FilterMap(o.Limits, func(l Limit, _ int) (string, bool) {
		return fmt.Sprintf("%s (%d fewer)", l.Resource.amount(l.NextStep), l.Used-l.NextStep), l.NextStep > 0
	})
	return fmt.Sprintf("%d waves with %s", o.NextWaves, strings.Join(cuts, " and "))
}

func (r Resource) noun() string {
	switch r {
	case VGPRs:
		return "VGPRs"
	case SGPRs:
		return "SGPRs"
	case LDS:
		return "LDS"
	case Workgroup:
		return "the workgroup's size"
	}
	return strings.ReplaceAll(string(r), "_", " ")
}

func (r Resource) amount(n int) string {
	return fmt.Sprint(n, lo.Ternary(r == LDS, " bytes of ", " "), r.noun())
}
