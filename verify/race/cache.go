package race

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
)

// A cacheBreach is a cache operation in the wrong order with another instruction.
type cacheBreach struct {
	rule  *diag.Rule
	at    flow.Site
	other *amdgpu.Inst
	wait  counter.Wait
}

// cacheState is what may have happened to the caches on some path.
type cacheState struct {
	hasStored bool         // without which there is nothing to write back
	writeBack *amdgpu.Inst // in flight
	younger   int          // the fewest operations of its queue that have followed it
	// inner invalidated the inner cache since the last load, and outer the outer cache after that.
	inner, outer *amdgpu.Inst
	innerSite    flow.Site
}

type cacheAnalysis struct {
	*kernel
	cacheState
	model    counter.Model
	breaches map[flow.Site]cacheBreach // nil while solving
	order    []flow.Site
}

func (k *kernel) cacheBreaches() (breaches []cacheBreach) {
	if !k.hasCacheControl {
		return nil
	}
	c := &cacheAnalysis{kernel: k, model: counter.NewModel(k.Function.Target)}
	entries := make([]cacheState, len(k.Function.Blocks))
	entries[0].hasStored = k.Function.Kind != amdgpu.Kernel
	flow.Forward(k.Prepared, entries, c)
	c.breaches = map[flow.Site]cacheBreach{}
	for block := range entries {
		c.Enter(block, &entries[block])
		k.Walk(flow.Site{Block: int32(block)}, c.Transfer, nil)
	}
	for _, site := range c.order {
		breaches = append(breaches, c.breaches[site])
	}
	return breaches
}

func (c *cacheAnalysis) Enter(_ int, entry *cacheState) { c.cacheState = *entry }

func (c *cacheAnalysis) Join(entry *cacheState, _ flow.Edge) bool {
	before := *entry
	entry.hasStored = entry.hasStored || c.hasStored
	if c.writeBack != nil && (entry.writeBack == nil || c.younger < entry.younger) {
		entry.writeBack, entry.younger = c.writeBack, c.younger
	}
	if c.inner != nil && (entry.inner == nil || entry.outer == nil && c.outer != nil) {
		entry.inner, entry.outer, entry.innerSite = c.inner, c.outer, c.innerSite
	}
	return *entry != before
}

func (c *cacheAnalysis) Transfer(site flow.Site, end int) {
	stores := c.model.Counter(counter.VMEMStore)
	for ; int(site.Index) < end; site.Index++ {
		switch in := c.Inst(site); {
		case in.Desc().IsVMEM():
			c.access(in, site, stores)
		case in.Desc().IsCall(), in.Desc().IsScalarStore():
			c.hasStored, c.writeBack = true, nil
		case c.writeBack != nil && counter.Of(c.Function.Target, in).Get(stores) <= c.younger:
			c.writeBack = nil
		}
	}
}

func (c *cacheAnalysis) access(in *amdgpu.Inst, site flow.Site, stores counter.Counter) {
	if c.writeBack != nil && c.mayBeFlag(in) && c.breach(cacheBreach{&writeBackRule, site, c.writeBack, counter.For(stores, c.younger)}) {
		c.writeBack = nil
	}
	if c.writeBack != nil && c.model.Order(c.model.Raises(in).Main) == c.model.Order(counter.VMEMStore) {
		c.younger = min(c.younger+1, int(c.model.Max(stores))-1)
	}
	d := in.Desc()
	c.hasStored = c.hasStored || d.MayStore() && !d.IsScratch() && d.Access().Kind != amdgpu.LoadToLDS
	switch {
	case isWriteBack(in) && c.hasStored:
		c.writeBack, c.younger = in, 0
	case invalidatesInner(in.Op):
		c.inner, c.outer, c.innerSite = in, nil, site
	case invalidatesOuter(in.Op) && c.inner != nil:
		c.outer = in
	case d.MayLoad() && !d.IsScratch():
		if c.outer != nil {
			c.breach(cacheBreach{rule: &invalidateRule, at: c.innerSite, other: c.outer})
		}
		c.inner, c.outer, c.innerSite = nil, nil, flow.Site{}
	}
}

// breach notes a breach, and reports whether it counts.
func (c *cacheAnalysis) breach(b cacheBreach) bool {
	if c.options.Skips(b.rule, c.Inst(b.at)) {
		return false
	}
	if _, isKnown := c.breaches[b.at]; c.breaches != nil && !isKnown {
		c.breaches[b.at], c.order = b, append(c.order, b.at)
	}
	return true
}

// The bits of a cache policy that reach past the workgroup: sc1 on gfx94x, and the scopes of device and system on GFX12.
const wideScope = 0x10

func isWriteBack(in *amdgpu.Inst) bool {
	return in.Op == op.BUFFER_WBL2 || (in.Op == op.GLOBAL_WB || in.Op == op.GLOBAL_WBINV) && in.Arg(arg.CachePolicy).Imm()&wideScope != 0
}

func invalidatesInner(code op.Code) bool {
	return code == op.BUFFER_GL0_INV || code == op.BUFFER_WBINVL1 || code == op.BUFFER_WBINVL1_VOL
}

func invalidatesOuter(code op.Code) bool { return code == op.BUFFER_GL1_INV || code == op.BUFFER_INVL2 }

// mayBeFlag reports whether an instruction writes memory so that other workgroups see it. gfx90a does not mark such a store.
func (c *cacheAnalysis) mayBeFlag(in *amdgpu.Inst) bool {
	d, t := in.Desc(), c.Function.Target
	isMarked := t.Has(feature.GFX940Insts) || t.Generation() >= 12
	return !d.IsScratch() && (d.Access().Kind == amdgpu.AtomicAccess ||
		d.Access().Kind == amdgpu.StoreAccess && (!isMarked || in.Arg(arg.CachePolicy).Imm()&wideScope != 0))
}

func (k *kernel) cacheFinding(b cacheBreach) pass.Finding {
	in, t := k.Inst(b.at), k.Function.Target
	if b.rule == &invalidateRule {
		return pass.Finding{Inst: in, Producer: b.other, Finding: diag.Finding{
			Rule: b.rule, Severity: k.severity(false), At: in.Label(amdgpu.NoReg, "invalidates the inner cache"),
			Message: "the inner cache is invalidated before the outer one, from which another wave can refill it in between",
			Related: []diag.Label{b.other.Label(amdgpu.NoReg, "invalidates the outer cache")}, Cure: "exchange the two",
		}}
	}
	return pass.Finding{Inst: in, Producer: b.other, Remedy: b.wait.Insts, Finding: diag.Finding{
		Rule: b.rule, Severity: k.severity(true), At: in.Label(amdgpu.NoReg, "may be seen first"),
		Message: "memory is written for others to see while the write-back that publishes the data is still in flight",
		Related: []diag.Label{b.other.Label(amdgpu.NoReg, "write-back started here")},
		Cure:    fmt.Sprintf("insert %s before this instruction", b.wait.Quote(t)), Insert: b.wait.Assembly(t),
	}}
}
