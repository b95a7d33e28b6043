package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify/check/internal/hoist"
	"github.com/siren/siren/verify/internal/source"
)

// adviseAtCall words the cure of a finding in a macro for the call, or says that it has to be in the macro.
func (r *resolver) adviseAtCall(f *pass.Finding, resolved *Finding) {
	passed, isInReach := r.sinceCall(f, resolved.At.Location)
	if isInReach && len(passed) == 0 {
		return
	}
	var lines []string
	if scratch := (&amdgpu.Function{Target: r.Target}); isInReach && f.Remedy != nil {
		for _, cure := range f.Remedy(scratch) {
			for _, wait := range hoist.Earlier(scratch, &cure, passed) {
				lines = append(lines, asm.Format(scratch, &wait))
			}
		}
	}
	body, call := resolved.At.InMacro, placeOf(resolved.At.Location)
	resolved.Insert = nil
	if len(lines) == 0 {
		resolved.Cure = withPlace(f.Cure, fmt.Sprintf("%s:%d, in the macro that %s calls", body.File, body.Line, call))
		return
	}
	resolved.Cure = fmt.Sprintf("insert `%s` before %s", strings.Join(lines, "` and `"), call)
	if len(f.Insert) > 0 {
		resolved.Insert = lines
	}
}

// sinceCall returns the instructions that a macro call has before that of a finding.
// Nothing before the call can cure it if its cause is among them, or if control may join there.
func (r *resolver) sinceCall(f *pass.Finding, call diag.Location) (passed []amdgpu.Inst, isInReach bool) {
	const farthest = 64
	isInCall := func(pos diag.Pos) bool {
		other, _ := source.Call(r.source.Locate(pos))
		return source.Same(other, call)
	}
	at, isOwn := r.siteOf(f.At.Pos)
	if !isOwn {
		return nil, false
	}
	block, first := r.Blocks[at.Block], at.Index
	for ; first > 0 && isInCall(block.Insts[first-1].Pos); first-- {
		if at.Index-first > farthest || slices.ContainsFunc(f.Related, func(l diag.Label) bool { return l.Pos == block.Insts[first-1].Pos }) {
			return nil, false
		}
	}
	startsInCall := first == 0 && at.Block > 0 && (block.Pos != 0 && isInCall(block.Pos) ||
		slices.ContainsFunc(r.Blocks[at.Block-1].Insts, func(in amdgpu.Inst) bool { return in.Desc().IsBranch() && isInCall(in.Pos) }))
	return block.Insts[first:at.Index], !startsInCall
}

// withoutRepeats keeps one of the findings that the rounds of a repetition give for the same lines and the same cure.
func withoutRepeats(findings []Finding) []Finding {
	type fault struct{ rule, message, cure, lines string }
	var seen map[fault]bool
	return slices.DeleteFunc(findings, func(f Finding) bool {
		written := lo.FromPtrOr(f.At.InMacro, f.At.Location)
		if len(written.Expansions) == 0 {
			return false
		}
		if seen == nil {
			seen = map[fault]bool{}
		}
		key := fault{f.Rule.ID, f.Message, f.Cure, fmt.Sprint(written, written.Expansions, lo.FirstOrEmpty(f.Related).Location)}
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
}

func (r *resolver) siteOf(pos diag.Pos) (flow.Site, bool) {
	if r.sites == nil {
		r.sites = map[diag.Pos]flow.Site{}
		for b, block := range r.Blocks {
			for i := range block.Insts {
				r.sites[block.Insts[i].Pos] = flow.Site{Block: int32(b), Index: int32(i)}
			}
		}
	}
	at, found := r.sites[pos]
	return at, found
}
