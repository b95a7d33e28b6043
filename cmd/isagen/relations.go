package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/samber/lo"
)

// relationNames maps LLVM's opcode maps to siren's relations.
var relationNames = map[string]string{
	"getVOPe32": "ShortForm", "getVOPe64": "VOP3Form", "getCommuteRev": "Reversed", "getCommuteOrig": "Reversed",
	"getSDWAOp": "SDWAForm", "getBasicFromSDWAOp": "WithoutSDWA", "getDPPOp32": "DPPForm", "getDPPOp64": "DPPForm",
	"getSOPKOp": "SOPKForm", "getAddr64Inst": "Addr64Form", "getGlobalSaddrOp": "ScalarAddressForm",
	"getGlobalVaddrOp": "VectorAddressForm", "getFlatScratchInstSSfromSV": "ScalarAddressForm",
	"getFlatScratchInstSTfromSS": "NoAddressForm", "getFlatScratchInstSVfromSS": "VectorAddressForm",
	"getFlatScratchInstSVfromSVS": "VectorAddressForm", "getMFMAEarlyClobberOp": "EarlyClobberForm",
	"getMFMASrcCVDstAGPROp": "AGPRForm", "getVCMPXNoSDstOp": "WithoutScalarResult", "getVCMPXOpFromVCMP": "ExecWritingForm",
}

// A renaming is a relation that LLVM keeps only in names. It leads to the first of the new names that exists.
type renaming struct {
	kind string
	from *regexp.Regexp
	to   []string
}

func rename(kind, from string, to ...string) renaming {
	return renaming{kind, regexp.MustCompile("^" + from + "$"), to}
}

var renamings = []renaming{
	rename("DualX", `V_DUAL_BITOP2_B32_e64_X_.*`, "V_BITOP3_B32_e64"),
	rename("DualX", `V_DUAL_(.*)_X_.*`, "V_$1"),
	rename("DualY", `V_DUAL_.*_X_BITOP2_B32_.*`, "V_BITOP3_B32_e64"),
	rename("DualY", `V_DUAL_.*_X_(.*?)(_e96)?_gfx\d+`, "V_$1"),
	rename("VectorOffsetForm", `(T?BUFFER_.*)_OFFSET(.*)`, "${1}_OFFEN$2"),
	rename("VectorOffsetForm", `(T?BUFFER_.*)_IDXEN(.*)`, "${1}_BOTHEN$2"),
	rename("RegisterOffsetForm", `(S_.*)_IMM(.*)`, "${1}_SGPR$2"),
	rename("BothOffsetsForm", `(S_.*)_IMM(.*)`, "${1}_SGPR_IMM$2"),
	rename("ThreeAddressForm", `(V_.*)_twoaddr(.*)`, "${1}_threeaddr$2"),
	rename("NonTerminatorForm", `(.*)_term`, "$1"),
	rename("VectorForm", `S_CMPK?_LG_([IU]\d+)`, "V_CMP_NE_${1}_e64"),
	rename("VectorForm", `S_CMPK?_(.*)`, "V_CMP_${1}_fake16_e64", "V_CMP_${1}_e64"),
	rename("VectorForm", `(?:V_)?S_(.*_F(?:16|32).*?)(?:_e64)?`, "V_${1}_fake16_e64", "V_${1}_e64"),
	rename("LowHalfForm", `(DS_READ_.*)_t16`, "${1}_D16"),
	rename("LowHalfForm", `(DS_WRITE_.*)_t16`, "${1}_gfx9"),
	rename("LowHalfForm", `V_FMA_MIX_(B?F16)_t16`, "V_FMA_MIXLO_$1"),
	rename("LowHalfForm", `((?:FLAT|GLOBAL|SCRATCH|BUFFER)_.*)_t16(.*)`, "$1$2"),
	rename("HalvesForm", `(V_.*)_fake16(.*)`, "${1}_t16$2"),
	rename("NarrowestForm", `(S.*_INDIRECT_.*|V_INDIRECT_.*)_V\d+`, "${1}_V1"),
}

// sizedName matches the plain loads, stores and spills. What stands before and after the size names their family.
var sizedName = regexp.MustCompile(`^(SI_SPILL_[A-Z_]+)\d+(_SAVE|_RESTORE)$|` +
	`^((?:BUFFER|FLAT|GLOBAL|SCRATCH|S|S_BUFFER)_(?:LOAD|STORE)_|DS_READ_|DS_WRITE_)` +
	`(?:[US]?BYTE|[US]?SHORT|DWORD(?:X\d+)?|[BUI]\d+)((?:_(?:VBUFFER|OFFSET|OFFEN|IDXEN|BOTHEN|ADDR64|SADDR|SVS|ST|IMM|SGPR|gfx9|ec))*)$`)

// nextSizes links the members of each family of sizes in a ring.
func (m *model) nextSizes() map[*opcode]*opcode {
	sized := lo.Filter(m.kept, func(o *opcode, _ int) bool { return sizedName.MatchString(o.Name) })
	next := map[*opcode]*opcode{}
	for _, family := range lo.GroupBy(sized, func(o *opcode) string { return sizedName.ReplaceAllString(o.Name, "$1$3 $2$4") }) {
		for i, o := range family {
			next[o] = family[(i+1)%len(family)]
		}
	}
	return next
}

func (m *model) renamed(o *opcode, r renaming) *opcode {
	if !r.from.MatchString(o.Name) {
		return nil
	}
	return lo.CoalesceOrEmpty(lo.Map(r.to, func(to string, _ int) *opcode { return m.named[r.from.ReplaceAllString(o.Name, to)] })...)
}

func writeRelations(s *source, m *model) error {
	var rows []string
	nextSizes := m.nextSizes()
	for _, from := range m.kept {
		var known []string
		relate := func(kind string, to *opcode) {
			if to != nil && to.code != 0 && !slices.Contains(known, kind) {
				known = append(known, kind)
				rows = append(rows, fmt.Sprintf("{%d, %d, %s} // %s: %s", from.code, to.code, kind, from.Name, to.Name))
			}
		}
		for _, name := range slices.SortedFunc(maps.Keys(from.Related), cmp.Compare) {
			relate(relationNames[name], m.opcodes[from.Related[name]])
		}
		for _, r := range renamings {
			relate(r.kind, m.renamed(from, r))
		}
		relate("nextSize", nextSizes[from])
	}
	s.longArray("relations", "relation", len(rows), rows)
	return nil
}
