package regalloc

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// A bundle is a tuple that several virtual registers share, each at its own offset.
type bundle struct {
	lives    [][]segment // of each dword
	members  []int       // the virtual registers; none for a temporary
	starts   *cellSet    // where the tuple may start; shared, and never changed
	isScalar bool
	isPinned bool

	wishes []cell  // starts that would save a copy, or allow a short encoding
	cost   float64 // of spilling
	start  point
	length int // in points, of all dwords together

	cell  cell
	slots []int // of each dword, once it is spilled
}

// A home is where a virtual register lies in its bundle.
type home struct {
	*bundle
	offset int
}

func (a *allocator) startsFor(class amdgpu.RegClass) *cellSet {
	if starts := a.startsOf[class]; starts != nil {
		return starts
	}
	var starts cellSet
	dwords, banks := class.Bits()/dwordBits, class.Banks()
	for c := range a.usable.all() {
		if c.bank()&banks != 0 && class.Contains(c.reg(dwords)) {
			starts.add(c)
		}
	}
	for i := 1; i < dwords; i++ {
		starts = starts.followedBy(&a.usable, i)
	}
	a.startsOf[class] = &starts
	return &starts
}

func (a *allocator) makeBundles(pinned []amdgpu.Reg) {
	a.homes = make([]home, a.f.NumVirtuals())
	for _, in := range a.insts() {
		for _, o := range in.Args {
			if r := o.Reg(); r.IsVirtual() && a.homes[r.Number()].bundle == nil {
				start, end := a.valuesOf(r.Operand())
				class := a.f.Class(r)
				b := &bundle{lives: a.lives[start:end], members: []int{r.Number()}, starts: a.startsFor(class), isScalar: class.Banks() == amdgpu.ScalarBank}
				a.homes[r.Number()], a.bundles = home{bundle: b}, append(a.bundles, b)
			}
		}
	}
	for _, r := range pinned {
		if b := a.homes[r.Number()].bundle; b != nil {
			b.isPinned = true
		}
	}
}

// homeOf returns where an operand, which names a virtual register, starts in its bundle.
func (a *allocator) homeOf(o amdgpu.Operand) home {
	h := a.homes[o.Reg().Number()]
	h.offset += o.Sub.BitOffset() / dwordBits
	return h
}

// coalesce joins the two sides of each copy where it can, those in the deepest loops first.
func (a *allocator) coalesce() {
	slices.SortStableFunc(a.copies, func(x, y copyAt) int { return cmp.Compare(a.weights[y.block], a.weights[x.block]) })
	for _, c := range a.copies {
		if c.to.Reg().IsVirtual() && c.from.Reg().IsVirtual() {
			a.join(a.homeOf(c.to), a.homeOf(c.from))
		}
	}
	a.bundles = slices.DeleteFunc(a.bundles, func(b *bundle) bool { return b.members == nil })
	a.appraise()
}

func (b *bundle) segments() int {
	return lo.SumBy(b.lives, func(life []segment) int { return len(life) })
}

// join moves one bundle into the other, so that two homes coincide. The smaller moves, which keeps the work near linear.
func (a *allocator) join(host, guest home) {
	if cmp.Or(len(host.lives)-len(guest.lives), host.segments()+len(host.members)-guest.segments()-len(guest.members)) < 0 {
		host, guest = guest, host
	}
	offset := host.offset - guest.offset
	if host.bundle == guest.bundle || offset < 0 || offset+len(guest.lives) > len(host.lives) {
		return
	}
	starts := host.starts.followedBy(guest.starts, offset)
	if starts == (cellSet{}) {
		return
	}
	for i, life := range guest.lives {
		if conflict(host.lives[offset+i], life) {
			return
		}
	}
	for i, life := range guest.lives {
		host.lives[offset+i] = unite(host.lives[offset+i], life)
	}
	for _, member := range guest.members {
		a.homes[member] = home{host.bundle, a.homes[member].offset + offset}
	}
	host.members, guest.members = append(host.members, guest.members...), nil
	if host.isPinned = host.isPinned || guest.isPinned; starts != *host.starts {
		host.starts = new(starts)
	}
}

// conflict reports whether two lives hold different bits at some point.
func conflict(life, other []segment) bool {
	for _, s := range other {
		for i := firstEndingAfter(life, s.start); i < len(life) && life[i].start < s.end; i++ {
			if life[i].origin != s.origin {
				return true
			}
		}
	}
	return false
}

func unite(life, other []segment) []segment {
	for _, s := range other {
		first := firstEndingAfter(life, s.start)
		end := first
		for ; end < len(life) && life[end].start < s.end; end++ {
			s.start, s.end = min(s.start, life[end].start), max(s.end, life[end].end)
		}
		life = slices.Replace(life, first, end, s)
	}
	return life
}

// appraise works out what each bundle would cost in memory, and which registers it would like.
func (a *allocator) appraise() {
	for site, in := range a.insts() {
		for i, o := range in.Args {
			if !o.Reg().IsVirtual() {
				continue
			}
			h := a.homeOf(o)
			if !a.needsNoCode(in) {
				_, dwords := dwordsOf(a.f, o)
				h.cost += a.weights[site.Block] * float64(dwords)
			}
			if d := in.Desc(); o.Is(amdgpu.Def) && h.isScalar && d.IsVALU() && (d.IsCompare() || i > 0) && len(h.wishes) == 0 {
				h.wishes = []cell{vccCell}
			}
		}
	}
	for _, c := range a.copies {
		for _, pair := range [...][2]amdgpu.Operand{{c.to, c.from}, {c.from, c.to}} {
			if wish := cellOf(pair[1].Reg()); pair[0].Reg().IsVirtual() && wish != noCell {
				h := a.homeOf(pair[0])
				h.wishes = append(h.wishes, wish-cell(h.offset))
			}
		}
	}
	for _, b := range a.bundles {
		b.measure()
	}
}

func (b *bundle) measure() {
	for _, life := range b.lives {
		for _, s := range life {
			if b.length == 0 || s.start < b.start {
				b.start = s.start
			}
			b.length += int(s.end - s.start)
		}
	}
}
