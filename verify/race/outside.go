package race

import (
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/internal/lanes"
	"github.com/siren/siren/verify/internal/ldssize"
	"github.com/siren/siren/verify/race/internal/run"
)

// An outsider is an access past the end of LDS.
type outsider struct {
	site         flow.Site
	followsGuess bool
	ldssize.Witness
}

func (p *path) findOutsiders() {
	exceeding := map[flow.Site]run.Waves{}
	for _, a := range p.all {
		if p.fillsLDS = p.fillsLDS || a.End == int64(p.limit.Bytes); a.End > int64(p.limit.Bytes) {
			p.noteOutside(a)
			exceeding[a.Site] |= a.Waves * run.Waves(1-min(a.Visit, 1))
		}
	}
	for _, a := range p.all {
		if a.Visit == 0 && !p.machine.IsSketch() {
			*p.inside.At(a.Site) |= a.Waves & a.Footprint.Waves &^ exceeding[a.Site]
		}
	}
}

func (p *path) noteOutside(a *run.Access) {
	if p.isOutside[a.Site] {
		return
	}
	spots := a.From(int64(p.limit.Bytes))
	if a.Start(&spots[0]) >= ldssize.FarAway {
		return
	}
	if p.mayExceed = p.mayExceed || a.Kind != run.Read && a.Visit == 0; p.machine.IsSketch() {
		p.needsData = true
		return
	}
	p.machine.Work -= len(spots)
	for _, spot := range spots {
		first, timeline := max(a.Start(&spot), int64(p.limit.Bytes)), p.Timelines[spot.Wave]
		isAssumed := timeline.FirstGuess != 0 && timeline.FirstGuess < a.Issue
		if !a.Has(spot.Wave) || first >= ldssize.FarAway || isAssumed && a.Visit > 0 {
			continue // how often a loop runs was a guess
		}
		active := spot.Lanes.Sure
		if int(a.Inst.Arg(arg.Offset).Imm()) < p.limit.Bytes { // or else it is more than a read ahead
			active = p.lanesThatMatter(a, &spot, first).Sure
		}
		if active != 0 {
			p.isOutside[a.Site] = true
			p.outside = append(p.outside, outsider{a.Site, isAssumed, ldssize.Witness{
				Wave: int(spot.Wave), Lane: lanes.First(active), Byte: int(first), IsAssumed: isAssumed || p.size.basis != stated && (spot.Wave > 0 || active&1 == 0),
			}})
			return
		}
	}
}

// outsideFindings leaves out an access that stays inside on another path, since guesses have then chosen its address.
func (s *survey) outsideFindings() (findings []pass.Finding) {
	for _, o := range s.outside {
		if o.followsGuess && *s.inside.At(o.site)>>o.Wave&1 != 0 || s.size.basis == guessed && (o.Wave > 0 || o.Lane > 0 && s.size.extent[1] > 1) {
			continue
		}
		if finding, ok := s.limit.Exceeded(s.Inst(o.site), o.Witness); ok {
			findings = append(findings, finding)
		}
	}
	return findings
}
