package annotate

import (
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/escape"
)

// Sizes in pixels, which page.css and page.html share.
const (
	lineHeight  = 20
	gutterWidth = 96
	plotWidth   = 1000
	plotHeight  = 120
)

// A gutter is the drawing beside the code.
type gutter struct {
	Height int
	Loops  []shape
	Arcs   []arc
}

// A shape is an SVG path, with the place that it leads to and the text that it shows under the pointer.
type shape struct{ Class, Path, Anchor, Title string }

// An arc leads from an operation to its waits, and on to the uses of its result.
type arc struct {
	shape
	ToUses string
}

func (s *sheet) newGutter() *gutter {
	f, g := s.Function, &gutter{Height: lineHeight * len(s.Lines)}
	middle := func(index int) int { return s.positions[index]*lineHeight + lineHeight/2 }
	for i := range f.Loops {
		const step, deepest, overhang = 4, 5, 8
		l := &f.Loops[i]
		top, bottom := middle(l.First.Index)-overhang, middle(l.Last.Index)+overhang
		path := fmt.Sprintf("M%d %dh-%dV%dh%[3]d", step*(min(l.Depth, deepest)+1), top, step, bottom)
		g.Loops = append(g.Loops, shape{Path: path, Anchor: s.anchor(l.First.Index), Title: escape.Text(f.loopRemark(l).String())})
	}
	for i := range f.Instructions {
		in := &f.Instructions[i]
		if len(in.Waits) == 0 {
			continue
		}
		var toWaits, toUses strings.Builder
		for _, wait := range in.Waits {
			writeCurve(&toWaits, middle(i), middle(wait.Index))
		}
		for _, use := range in.Uses {
			writeCurve(&toUses, middle(waitBefore(use, in.Waits, i)), middle(use.Index))
		}
		title := escape.Text(in.number() + ": " + in.Text + "; " + f.fateRemark(in).String())
		g.Arcs = append(g.Arcs, arc{shape{counterClass(in.Counter), toWaits.String(), s.anchor(in.Waits[0].Index), title}, toUses.String()})
	}
	return g
}

// waitBefore returns the wait that stands nearest above a use, and else the load itself.
func waitBefore(use Ref, waits []Ref, load int) int {
	above := lo.FilterMap(waits, func(w Ref, _ int) (int, bool) { return w.Index, w.Index <= use.Index })
	if len(above) == 0 {
		return load
	}
	return lo.Max(above)
}

// writeCurve joins two lines. The further they lie apart, the further it swings out, and a long one runs straight between.
func writeCurve(path *strings.Builder, from, to int) {
	const leastSwing, swingPerDoubling, mostSwing = 4, 7.5, gutterWidth - 28
	top, bottom := min(from, to), max(from, to)
	swing := min(leastSwing+int(swingPerDoubling*math.Log2(1+float64(bottom-top)/lineHeight)), mostSwing)
	bend := min(swing, (bottom-top)/2)
	fmt.Fprintf(path, "M%d %dq-%d 0-%[3]d %dV%dq0 %[4]d %[3]d %[4]d", gutterWidth-2, top, swing, bend, bottom-bend)
}

// A plot shows the live registers along a function.
type plot struct {
	Top                 int    // the number of registers at its upper edge
	VGPRs, AGPRs, SGPRs string // paths; the AGPRs lie on top of the VGPRs
	NextStep            *level
	// Marks are loops and findings, and Slices lead to the code.
	Marks, Slices []shape
}

// A level is a line across the plot.
type level struct {
	Y     int
	Label string
}

type mark struct {
	index   int
	finding *check.Finding
}

func (s *sheet) newPlot(marks []mark) *plot {
	const mostSlices = 250
	f := s.Function
	peak, count := f.peak(), len(f.Instructions)
	if peak == nil {
		return nil
	}
	var vgprs Limit
	if f.Occupancy != nil {
		vgprs = f.limit(VGPRs)
	}
	p := &plot{Top: max(peak.VGPRs+peak.AGPRs, peak.SGPRs, vgprs.Used, 1)}
	x := func(index int) float64 { return float64(index) * plotWidth / float64(count) }
	y := func(registers int) int { return plotHeight - registers*plotHeight/p.Top }
	band := func(first, end, top, height int) string {
		return fmt.Sprintf("M%.1f %dH%.1fv%dH%.1[1]fz", x(first), top, max(x(end), x(first)+2), height)
	}
	var paths [3]strings.Builder
	for slice, slices := 0, min(count, mostSlices); slice < slices; slice++ {
		first, end := slice*count/slices, (slice+1)*count/slices
		at := lo.MaxBy(lo.RangeFrom(first, end-first), func(a, b int) bool { return f.Instructions[a].vectors() > f.Instructions[b].vectors() })
		in := &f.Instructions[at]
		for i, registers := range []int{in.VGPRs, in.vectors(), in.SGPRs} {
			fmt.Fprintf(&paths[i], "V%dH%.1f", y(registers), x(end))
		}
		title := in.number() + ": " + in.spelt()
		p.Slices = append(p.Slices, shape{Path: band(first, end, 0, plotHeight), Anchor: s.anchor(at), Title: title})
	}
	p.VGPRs, p.SGPRs = paths[0].String(), paths[2].String()
	if peak.AGPRs > 0 {
		p.AGPRs = paths[1].String()
	}
	if vgprs.NextStep > 0 && f.NextWaves > 0 {
		p.NextStep = &level{y(vgprs.NextStep), fmt.Sprintf("the most for %d waves", f.NextWaves)}
	}
	for i := range f.Loops {
		l := &f.Loops[i]
		path := band(l.First.Index, l.Last.Index+1, plotHeight+6*min(l.Depth, 3), 4)
		p.Marks = append(p.Marks, shape{"loop", path, s.anchor(l.First.Index), escape.Text(f.loopRemark(l).String())})
	}
	for _, m := range marks {
		path := fmt.Sprintf("M%.1f -2l-5-9h10z", (x(m.index)+x(m.index+1))/2)
		p.Marks = append(p.Marks, shape{m.finding.Severity.String(), path, s.anchor(m.index), escape.Text(findingLines(m.finding)[0])})
	}
	return p
}

func (l *Live) vectors() int { return l.VGPRs + l.AGPRs }
