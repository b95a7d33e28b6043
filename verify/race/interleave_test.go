package race_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/emu"
)

const input, output = 0x10000, 0x20000

// A touch is a wave's access to a byte by the instruction on a line.
type touch struct{ wave, line, address int }

// An event is one run of an instruction that accesses LDS, which happens at once for all its lanes.
type event struct{ wave, line, run int }

// A history is what the interpreter did with one value of the argument, under one schedule.
type history struct {
	order  []event
	starts map[event][]int
	bytes  map[int]int // of each line's accesses
}

type interleavings struct {
	histories [2][]history // by the value of the argument
	varies    bool
}

// sawBothOrders reports whether some run of one touch came before some run of the other, and under another schedule after it.
func (i *interleavings) sawBothOrders(a, b touch) bool {
	for _, histories := range i.histories {
		before := map[[2]event]bool{}
		for _, h := range histories {
			events := lo.Filter(h.order, func(e event, _ int) bool {
				return slices.ContainsFunc(h.starts[e], func(start int) bool { return start <= a.address && a.address < start+h.bytes[e.line] })
			})
			for position, x := range events {
				for _, y := range events[position+1:] {
					before[[2]event{x, y}] = true
				}
			}
		}
		for pair := range before {
			if x, y := pair[0], pair[1]; x.wave == a.wave && x.line == a.line && y.wave == b.wave && y.line == b.line && before[[2]event{y, x}] {
				return true
			}
		}
	}
	return false
}

func tryInterleavings(t *testing.T, text string, items, schedules int, seed uint64) (all interleavings) {
	source, err := encoding.ReadSource(strings.NewReader(text), int64(len(text)), encoding.Options{})
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(seed, 1))
	for n := range lo.Ternary(strings.Contains(text, "s_cmp_eq_u32 s8"), 2, 1) {
		var first map[int]uint32
		for range schedules {
			g := &workgroup{f: source.Functions[0], locator: source.Locator, results: map[int]uint32{}}
			g.starts, g.bytes = map[event][]int{}, map[int]int{}
			g.run(t, items, uint32(n), random)
			if all.histories[n] = append(all.histories[n], g.history); first == nil {
				first = g.results
			}
			all.varies = all.varies || !maps.Equal(first, g.results)
		}
	}
	return all
}

// A workgroup is waves of the interpreter that share LDS, in which accesses happen some time after their issue.
type workgroup struct {
	history
	f       *amdgpu.Function
	locator diag.Locator
	waves   []*wave
	lds     [8192]byte
	results map[int]uint32 // what is stored, and what is left in LDS
}

type wave struct {
	*emu.Wave
	number, signals, waits int
	runs                   map[int]int
	queues                 [2][]func() // in flight on the counter of LDS, and on that of loads
	isReady                func() bool
	isOver                 bool
}

// run gives each wave and each of its queues a rank, and always lets the best that can go on.
func (g *workgroup) run(t *testing.T, items int, n uint32, random *rand.Rand) {
	var actors []func() bool
	for number := range items / g.f.Target.WaveSize() {
		w := g.newWave(number, n)
		next, stop := iter.Pull(func(yield func(func() bool) bool) {
			w.Intercept = func(in *amdgpu.Inst) bool { return g.intercept(w, in, yield) }
			require.NoError(t, w.Run())
		})
		defer stop()
		actors = append(actors, func() bool {
			if w.isOver || !w.isReady() {
				return false
			}
			ready, goesOn := next()
			w.isReady, w.isOver = ready, !goesOn
			return true
		})
		for q := range w.queues {
			actors = append(actors, func() bool {
				if len(w.queues[q]) == 0 {
					return false
				}
				w.queues[q][0]()
				w.queues[q] = w.queues[q][1:]
				return true
			})
		}
	}
	for steps := 0; ; steps++ {
		if steps == 0 || random.IntN(40) == 0 {
			random.Shuffle(len(actors), func(i, j int) { actors[i], actors[j] = actors[j], actors[i] })
		}
		if !slices.ContainsFunc(actors, func(act func() bool) bool { return act() }) {
			break
		}
	}
	require.True(t, lo.EveryBy(g.waves, func(w *wave) bool { return w.isOver }), "the waves are stuck")
	for address, value := range g.lds {
		if value != 0 {
			g.results[address] = uint32(value)
		}
	}
}

func (g *workgroup) newWave(number int, n uint32) *wave {
	w := &wave{Wave: emu.NewWave(g.f, 1), number: number, runs: map[int]int{}, isReady: func() bool { return true }}
	w.Set(amdgpu.SGPR(0, 2), 0)
	for i, word := range []uint32{input, 0, output, 0, n} {
		w.Store(emu.Global, 0, uint64(4*i), word)
	}
	for lane := range g.f.Target.WaveSize() {
		w.SetLane(amdgpu.VGPR(0, 1), lane, uint64(number*g.f.Target.WaveSize()+lane))
	}
	g.waves = append(g.waves, w)
	return w
}

func (g *workgroup) intercept(w *wave, in *amdgpu.Inst, until func(func() bool) bool) bool {
	switch d := in.Desc(); {
	case d.IsWait():
		wait := counter.Of(g.f.Target, in)
		until(func() bool {
			return len(w.queues[0]) <= wait.Get(counter.DS) && len(w.queues[1]) <= wait.Get(counter.Load)
		})
	case in.Op == op.S_ENDPGM:
		until(func() bool { return len(w.queues[0])+len(w.queues[1]) == 0 })
	case in.Op == op.S_BARRIER_SIGNAL_IMM:
		w.signals++
		until(func() bool { return true })
	case in.Op == op.S_BARRIER, in.Op == op.S_BARRIER_WAIT:
		w.waits++
		w.signals = w.waits
		until(func() bool {
			return lo.EveryBy(g.waves, func(o *wave) bool { return o.isOver || o.signals >= w.waits })
		})
	case d.IsDS(), d.IsLDSTransfer():
		g.issue(w, in)
		until(func() bool { return true })
		return true
	case d.IsGlobal() && d.MayStore():
		for lane := range g.f.Target.WaveSize() {
			g.results[-1-int(in.Pos)<<10-w.number<<6-lane] = uint32(w.Get(in.Arg(arg.VData).Reg(), lane))
		}
		return true
	}
	return false
}

// issue reads an access's operands now, and leaves the access for later.
func (g *workgroup) issue(w *wave, in *amdgpu.Inst) {
	d, line, exec := in.Desc(), g.locator.Locate(in.Pos).Line, w.Get(g.f.Target.EXEC(), 0)
	e, size, offset := event{w.number, line, w.runs[line]}, int(d.Access().Bytes), in.Arg(arg.Offset).Imm()
	w.runs[line], g.bytes[line] = e.run+1, size
	active := lo.Filter(lo.Range(g.f.Target.WaveSize()), func(lane, _ int) bool { return exec>>lane&1 != 0 })
	data := make([]uint64, len(active))
	for i, lane := range active {
		if d.IsDS() {
			g.starts[e] = append(g.starts[e], int(w.Get(in.Arg(arg.Addr).Reg(), lane))+int(offset))
			data[i] = w.Get(in.Arg(arg.Data0).Reg(), lane)
		} else {
			g.starts[e] = append(g.starts[e], int(w.Get(amdgpu.M0, 0))+int(offset)+4*lane)
			data[i] = uint64(w.Load(emu.Global, 0, input+w.Get(in.Arg(arg.VAddr).Reg(), lane)+uint64(offset)))
		}
	}
	q := lo.Ternary(d.IsDS(), 0, 1)
	w.queues[q] = append(w.queues[q], func() {
		g.order = append(g.order, e)
		for i, start := range g.starts[e] {
			var old uint64
			for b := range size {
				old |= uint64(g.lds[start+b]) << (8 * b)
			}
			switch d.Access().Kind {
			case amdgpu.LoadAccess:
				w.SetLane(in.Args[0].Reg(), active[i], old)
				continue
			case amdgpu.AtomicAccess:
				data[i] += old
			}
			for b := range size {
				g.lds[start+b] = byte(data[i] >> (8 * b))
			}
		}
	})
}
