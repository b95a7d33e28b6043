package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// Where each file of registers starts, in 32-bit slots. SGPRs start at 0.
const (
	firstTTMP    = 128
	firstSpecial = 144
	firstAGPR    = 192
	firstVGPR    = 512
)

// A special is a register with a name instead of a number. Parts share the slots of the register before them.
type special struct {
	goName, mir, asm string
	slot, slots      int
}

var specials = layOut(
	pair("VCC", "vcc", "vcc"), pair("EXEC", "exec", "exec"), pair("FlatScratch", "flat_scr", "flat_scratch"),
	pair("XNACKMask", "xnack_mask", "xnack_mask"), pair("TBA", "tba", "tba"), pair("TMA", "tma", "tma"),
	aperture("SharedBase", "src_shared_base"), aperture("SharedLimit", "src_shared_limit"),
	aperture("PrivateBase", "src_private_base"), aperture("PrivateLimit", "src_private_limit"),
	pair("FlatScratchBase", "src_flat_scratch_base", "src_flat_scratch_base"),
	whole("", "pc_reg", "pc", 2), whole("", "private_rsrc_reg", "private_rsrc", 4),
	[]special{
		{"Null", "sgpr_null", "null", 0, 1},
		{"", "sgpr_null_hi", "null", 1, 1},
		{"", "sgpr_null64", "null", 0, 2},
		{"", "sgpr_null128", "null", 0, 4},
		{"", "sgpr_null256", "null", 0, 8},
	},
	whole("M0", "m0", "m0", 1), whole("SCC", "scc", "scc", 1), whole("Mode", "mode", "mode", 1),
	whole("SrcVCCZ", "src_vccz", "src_vccz", 1), whole("SrcEXECZ", "src_execz", "src_execz", 1),
	whole("SrcSCC", "src_scc", "src_scc", 1), whole("LDSDirect", "lds_direct", "src_lds_direct", 1),
	whole("POPSExitingWaveID", "src_pops_exiting_wave_id", "src_pops_exiting_wave_id", 1),
	whole("", "fp_reg", "fp", 1), whole("", "sp_reg", "sp", 1),
	whole("", "asynccnt", "asynccnt", 1), whole("", "tensorcnt", "tensorcnt", 1),
)

func whole(goName, mir, asm string, slots int) []special {
	return []special{{goName, mir, asm, 0, slots}}
}

func pair(goName, mir, asm string) []special {
	return []special{
		{goName, mir, asm, 0, 2},
		{goName + "Lo", mir + "_lo", asm + "_lo", 0, 1},
		{goName + "Hi", mir + "_hi", asm + "_hi", 1, 1},
	}
}

// An aperture is written the same at 32 and at 64 bits.
func aperture(goName, name string) []special {
	return []special{{goName, name, name, 0, 2}, {goName + "Lo", name + "_lo", name, 0, 1}}
}

func layOut(groups ...[]special) []special {
	var all []special
	next := firstSpecial
	for _, group := range groups {
		start := next
		for _, s := range group {
			s.slot += start
			next = max(next, s.slot+s.slots)
			all = append(all, s)
		}
	}
	return all
}

var numbered = regexp.MustCompile(`^(sgpr|ttmp|agpr|vgpr)(\d+)`)

// units returns where a register that LLVM names starts, and its width, both in 16-bit units.
func units(name string) (first, count int, ok bool) {
	name, isLow := strings.CutSuffix(name, "_lo16")
	name, isHigh := strings.CutSuffix(name, "_hi16")
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		number, _ := strconv.Atoi(parts[2])
		file := map[string]int{"ttmp": firstTTMP, "agpr": firstAGPR, "vgpr": firstVGPR}[parts[1]]
		first, count = 2*(file+number), 2*strings.Count(name, parts[1])
	} else if s, found := lo.Find(specials, func(s special) bool { return s.mir == name }); found {
		first, count = 2*s.slot, 2*s.slots
	} else {
		return 0, 0, false
	}
	if isLow || isHigh {
		return first + lo.Ternary(isHigh, 1, 0), 1, true
	}
	return first, count, true
}

func registerExpression(name string) string {
	if s, found := lo.Find(specials, func(s special) bool { return s.mir == name }); found && s.goName != "" {
		return s.goName
	}
	first, count, _ := units(name)
	return fmt.Sprintf("%d<<firstUnitShift | %d // %s", first, count, name)
}

func writeRegisters(s *source, m *model) error {
	s.line("// Where each file of registers starts, in 32-bit slots.\nconst (")
	s.line("firstTTMP = %d\nfirstSpecial = %d\nfirstAGPR = %d\nfirstVGPR = %d\n)\n", firstTTMP, firstSpecial, firstAGPR, firstVGPR)
	s.line("// The registers that have a name instead of a number.\nconst (")
	var names []string
	for _, r := range specials {
		if r.slot+r.slots > firstAGPR {
			return fmt.Errorf("no slot is left for %s", r.mir)
		}
		value := fmt.Sprintf("%d<<firstUnitShift | %d", 2*r.slot, 2*r.slots)
		if r.goName != "" {
			s.line("%s Reg = %s", r.goName, value)
		}
		names = append(names, fmt.Sprintf("{%s, %q, %q}", value, r.mir, r.asm))
	}
	s.line(")\n")
	s.array("specialRegs", "specialReg", names)

	rows, classNames := []string{"{}"}, "_"
	for _, c := range m.classes {
		row, err := classRow(c)
		if err != nil {
			return err
		}
		rows = append(rows, fmt.Sprintf("{%d, %d, %s} // %s", len(classNames)+1, len(c.Name), row, c.Name))
		classNames += "\n" + c.Name
	}
	s.array("classes", "classRow", rows)
	s.line("const classNames = `%s`\n", classNames)
	s.array("classesByISA", "[numISAs]RegClass", m.modeClassRows())
	s.array("widestClasses", "[8][2]RegClass", m.widestClassRows())
	s.line("const laneMask32Class, laneMask64Class RegClass = %d, %d",
		m.classNumber("sreg_32_xm0_xexec"), m.classNumber("sreg_64_xexec"))
	return nil
}

// classNumber returns siren's number for the first of the named classes that is allocatable, or 0.
func (m *model) classNumber(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(m.classes, func(c class) bool { return c.Name == name && c.Allocatable }); i >= 0 {
			return i + 1
		}
	}
	return 0
}

// widestClassRows gives, by width and then by bank, the usual class and its even-aligned twin.
func (m *model) widestClassRows() []string {
	prefixes := [][]string{1: {"sreg", "sgpr"}, 2: {"vreg", "vgpr"}, 4: {"areg", "agpr"}, 6: {"av"}}
	return lo.Times(1024/16+1, func(units int) string {
		return "{" + strings.Join(lo.Map(prefixes, func(bank []string, _ int) string {
			plain := lo.Map(bank, func(prefix string, _ int) string { return fmt.Sprint(prefix, "_", 16*units) })
			aligned := lo.Map(plain, func(name string, _ int) string { return name + "_align2" })
			return fmt.Sprintf("{%d, %d}", m.classNumber(plain...), m.classNumber(append(aligned, plain...)...))
		}), ", ") + fmt.Sprintf("} // %d bits", 16*units)
	})
}

// classRow describes a class's members: a set of scalar slots, and a progression in each vector file.
func classRow(c class) (string, error) {
	var scalars [3]uint64
	var scalarUnits, vectorUnits int
	var vgprs, agprs []int
	for _, member := range c.Members {
		first, count, ok := units(member)
		switch {
		case !ok:
			return "", fmt.Errorf("class %s holds the unknown register %s", c.Name, member)
		case first >= 2*firstVGPR:
			vgprs, vectorUnits = append(vgprs, first), count
		case first >= 2*firstAGPR:
			agprs, vectorUnits = append(agprs, first), count
		default:
			scalars[first/2/64] |= 1 << (first / 2 % 64)
			scalarUnits = count
		}
	}
	v, vOK := progression(vgprs)
	a, aOK := progression(agprs)
	if !vOK || !aOK {
		return "", fmt.Errorf("the vector registers of class %s are not evenly spaced", c.Name)
	}
	return fmt.Sprintf("%d, %t, %d, %d, [3]uint64{%#x, %#x, %#x}, %s, %s",
		c.Bits, c.Allocatable, scalarUnits, vectorUnits, scalars[0], scalars[1], scalars[2], v, a), nil
}

// plainVGPRUnits returns the width of a class that has all of v0 to v255, or all their even tuples of one width. Else it is 0.
func (c *class) plainVGPRUnits() int {
	const plainVGPRs = 256
	if c.vgprUnits == nil {
		dwords, has := c.Bits/32, lo.Keyify(c.Members)
		isWhole := dwords > 0 && lo.EveryBy(lo.RangeWithSteps(0, plainVGPRs-dwords+1, min(dwords, 2)), func(first int) bool {
			return lo.HasKey(has, strings.Join(lo.Times(dwords, func(i int) string { return fmt.Sprint("vgpr", first+i) }), "_"))
		})
		c.vgprUnits = new(lo.Ternary(isWhole, 2*dwords, 0))
	}
	return *c.vgprUnits
}

func progression(starts []int) (row string, even bool) {
	if len(starts) == 0 {
		return "progression{}", true
	}
	slices.Sort(starts)
	first, last := starts[0], starts[len(starts)-1]
	step := max((last-first)/max(len(starts)-1, 1), 1)
	return fmt.Sprintf("progression{%d, %d, %d}", first, last, step), slices.Equal(starts, lo.RangeWithSteps(first, last+1, step))
}

// modeClassRows resolves the operand classes that depend on alignment rules and the wave size.
func (m *model) modeClassRows() []string {
	count := slices.Max(lo.Keys(m.isas[0].ModeClasses)) + 1
	return lo.Times(count, func(slot int) string {
		return "{" + strings.Join(lo.Map(m.isas, func(set *isa, _ int) string {
			class, used := set.ModeClasses[slot]
			return strconv.Itoa(lo.Ternary(used, class+1, 0))
		}), ", ") + "}"
	})
}
