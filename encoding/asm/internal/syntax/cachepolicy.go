package syntax

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// The parts of a cache policy from GFX12 on. Its lowest bit makes an atomic return the old value on every processor.
const (
	returnsOldValue = 1
	hintMask        = 7
	scopeShift      = 3
	scopeMask       = 3

	deviceScope, systemScope = 2, 3
	bypassHint, cascadeHint  = 3, 4
)

// The flags of a cache policy, in the order in which they are printed.
var cachePolicyFlags = [...]struct {
	name string
	bit  int64
}{
	{"glc", 1}, {"sc0", 1}, {"slc", 2}, {"nt", 2}, {"dlc", 4}, {"scc", 16}, {"sc1", 16},
	{"scale_offset", 1 << 11}, {"nv", 1 << 5},
}

func cachePolicyBit(name string) (int64, bool) {
	for _, flag := range &cachePolicyFlags {
		if flag.name == name {
			return flag.bit, true
		}
	}
	return 0, false
}

func hasCachePolicy(t *amdgpu.Target, name string, d *amdgpu.Desc) bool {
	isRenamed := t.Has(feature.GFX940Insts) && !d.IsSMEM()
	switch name {
	case "sc0", "sc1", "nt":
		return isRenamed
	case "dlc":
		return t.Generation() == 10 || t.Generation() == 11
	case "scc":
		return t.Has(feature.GFX90AInsts) && !isRenamed
	case "scale_offset", "nv":
		return t.Has(feature.GFX1250Insts)
	}
	return t.Generation() < 12 && !isRenamed
}

var (
	scopes      = [...]string{"CU", "SE", "DEV", "SYS"}
	loadHints   = [...]string{"RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""}
	storeHints  = [...]string{"RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"}
	atomicHints = [...]string{"RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""}
)

// temporalHints returns the names of the hints that suit an opcode, and the prefix that they share.
func temporalHints(d *amdgpu.Desc) (prefix string, names []string) {
	switch {
	case d.IsAtomic():
		return "TH_ATOMIC_", atomicHints[:]
	case d.MayStore() && (!d.MayLoad() || d.Access().Kind == amdgpu.StoreAccess || d.Access().Kind == amdgpu.StoreFromLDS):
		return "TH_STORE_", storeHints[:]
	}
	return "TH_LOAD_", loadHints[:]
}

func (p *Parser) readTemporalHint(d *amdgpu.Desc) int64 {
	if !p.HasPrefix("TH_") && !p.HasPrefix("th_") {
		return p.sinceGFX12("th", p.IntIn(0, hintMask))
	}
	word := strings.ToUpper(p.Word())
	prefix, names := temporalHints(d)
	name, suits := strings.CutPrefix(word, prefix)
	hint := slices.Index(names, name)
	switch {
	case word == "TH_DEFAULT":
		hint = 0
	case name == "BYPASS" && !d.IsAtomic():
		hint = bypassHint
	case name == "RT_RETURN" && d.IsAtomic():
		hint = returnsOldValue
	case !suits || hint < 0 || name == "":
		p.complainf("%s does not take th:%s", p.name, word)
		hint = 0
	}
	return p.sinceGFX12("th", int64(hint))
}

func (p *Parser) readScope() int64 {
	return p.sinceGFX12("scope", p.readChoice("SCOPE_", scopes[:], true)&scopeMask<<scopeShift)
}

func (p *Parser) sinceGFX12(keyword string, value int64) int64 {
	if p.target.Generation() < 12 {
		p.complainf("%s does not take %s on %s", p.name, keyword, p.target.Processor())
		return 0
	}
	return value
}

// appendCachePolicy appends each word with a space before it.
func appendCachePolicy(text []byte, t *amdgpu.Target, d *amdgpu.Desc, policy int64) []byte {
	for _, flag := range &cachePolicyFlags {
		if flag.name == "nv" && t.Generation() >= 12 {
			text = appendHintAndScope(text, d, policy&hintMask, policy>>scopeShift&scopeMask)
		}
		if policy&flag.bit != 0 && hasCachePolicy(t, flag.name, d) {
			text = append(append(text, ' '), flag.name...)
		}
	}
	return text
}

func appendHintAndScope(text []byte, d *amdgpu.Desc, hint, scope int64) []byte {
	switch prefix, names := temporalHints(d); {
	case hint == 0:
	case names[hint] == "", d.IsAtomic() && hint >= cascadeHint && scope < deviceScope:
		text = appendHex(append(text, " th:"...), uint64(hint))
	case hint == bypassHint && scope == systemScope && !d.IsAtomic():
		text = append(text, " th:"+prefix+"BYPASS"...)
	default:
		text = appendChoice(append(text, " th:"...), prefix, names, hint)
	}
	if scope != 0 {
		text = appendChoice(append(text, " scope:"...), "SCOPE_", scopes[:], scope)
	}
	return text
}
