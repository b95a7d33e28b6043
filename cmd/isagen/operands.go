package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// operandNames lists LLVM 22's operand names in the order of its enumeration, each with siren's name after a colon.
// The libraries keep only the numbers; the names come from looking at opcodes that use them.
var operandNames = strings.Fields(`
	vdst:VDst src0:Src0 vdata:VData vaddr:VAddr srsrc:SRsrc soffset:SOffset offset:Offset cpol:CachePolicy
	vdata_in:VDataIn swz:Swizzled saddr:SAddr addr:Addr data0:Data0 gds:GDS addr_in:AddrIn data1:Data1
	waitvdst:WaitVDst waitvsrc:WaitVSrc attr:Attr attrchan:AttrChannel offset0:Offset0 offset1:Offset1 vdst_in:VDstIn
	tgt:ExportTarget src1:Src1 src2:Src2 src3:Src3 vm:ValidMask compr:Compressed en:Enable
	src0_modifiers:Src0Modifiers clamp:Clamp omod:OMod op_sel:OpSel round:Round dst:Dst callee:Callee mask:Mask
	fpdiff:FPDiff exec:Exec numvgprs:NumVGPRs fbexec:FallbackExec fbcallee:FallbackCallee src:Src idx:Idx val:Value
	data:Data orig_exec:OrigExec sdst:SDst simm16:SImm16 sdata:SData sbase:SBase sdst_in:SDstIn imm:Imm format:Format
	vaddr0:VAddr vaddr1:VAddr1 vaddr2:VAddr2 vaddr3:VAddr3 r128:R128 old:Old dpp_ctrl:DPPControl row_mask:RowMask
	bank_mask:BankMask bound_ctrl:BoundControl src1_modifiers:Src1Modifiers dst_sel:DstSel dst_unused:DstUnused
	src0_sel:Src0Sel src1_sel:Src1Sel src2_modifiers: bitop3:BitOp3 byte_sel:ByteSel scale_sel:ScaleSel
	op_sel_hi:OpSelHi neg_lo:NegLo neg_hi:NegHi waitexp:WaitExp high:High cbsz:CBSZ blgp:BLGP abid:ABID
	scale_src0:ScaleSrc0 scale_src1:ScaleSrc1 src0_out:Src0Out fi:FetchInactive vdst1:VDst1 index:Index
	index_key_16bit:IndexKey16 matrix_a_reuse:MatrixAReuse matrix_b_reuse:MatrixBReuse index_key_8bit:IndexKey8
	index_key_32bit:IndexKey32 matrix_a_fmt:MatrixAFormat matrix_b_fmt:MatrixBFormat matrix_a_scale:MatrixAScale
	matrix_b_scale:MatrixBScale matrix_a_scale_fmt:MatrixAScaleFormat matrix_b_scale_fmt:MatrixBScaleFormat rsrc:SRsrc
	dmask:DMask dim:Dim a16:A16 tfe:TFE unorm:Unorm lwe:LWE da:DA vaddr4:VAddr4 vaddr5:VAddr5 vaddr6:VAddr6
	vaddr7:VAddr7 vaddr8:VAddr8 vaddr9:VAddr9 vaddr10:VAddr10 vaddr11:VAddr11 ray_origin_out:RayOriginOut
	ray_dir_out:RayDirOut ssamp:SSamp d16:D16 samp:SSamp dpp8:DPP8 vdstX:VDstX vdstY:VDstY src0X_modifiers: src0X:Src0X
	vsrc1X_modifiers: vsrc1X:Src1X src0Y_modifiers: src0Y:Src0Y vsrc1Y_modifiers: vsrc1Y:Src1Y vsrc2Y:Src2Y src2Y:Src2Y
	vsrc2Y_modifiers: vsrc2X:Src2X src2X:Src2X immX:ImmX vsrc2X_modifiers:`)

// goName returns siren's name for an operand.
func (o operand) goName() string {
	for _, pair := range operandNames {
		if llvm, ours, _ := strings.Cut(pair, ":"); llvm == o.name {
			return ours
		}
	}
	return "None"
}

func nameOperands(o *opcode) {
	for i := range o.Operands {
		if number := o.Operands[i].NameNumber; number >= 0 {
			o.Operands[i].name, _, _ = strings.Cut(operandNames[number], ":")
		}
	}
	if strings.HasPrefix(o.Name, "V_INTERP_") && len(o.Operands) >= 4 && o.Operands[0].name == "" {
		names := []string{"vdst", "src0", "attr", "attrchan"}
		if len(o.Operands) > len(names) {
			names = slices.Insert(names, 1, "vdst_in")
		}
		for i, name := range names {
			o.Operands[i].name = name
		}
	}
}

func writeOperandNames(s *source, _ *model) error {
	pairs := lo.Map(operandNames, func(pair string, _ int) []string { return strings.Split(pair, ":") })
	pairs = lo.Filter(pairs, func(pair []string, _ int) bool { return pair[1] != "" })
	pairs = lo.UniqBy(pairs, func(pair []string) string { return pair[1] })
	s.line("// The operand names.\nconst (\nNone Name = iota")
	for _, pair := range pairs {
		s.line("%s // %s", pair[1], pair[0])
	}
	s.line(")\n\nconst spellings = `operand")
	for _, pair := range pairs {
		s.line("%s", pair[0])
	}
	s.line("`")
	return nil
}

// valueTypes gives, for each of LLVM's operand types that takes a constant, how siren reads and bounds it.
var valueTypes = map[int]struct{ value, constants string }{
	13: {"Int32", "Literal"}, 14: {"Int64", "Literal"}, 15: {"Int16", "Literal"}, 16: {"Float32", "Literal"},
	17: {"Float64", "Literal"}, 18: {"BFloat16", "Literal"}, 19: {"Float16", "Literal"},
	20: {"PackedBFloat16", "Literal"}, 21: {"PackedFloat16", "Literal"}, 22: {"SplatFloat16", "Literal"},
	23: {"PackedInt16", "Literal"}, 24: {"PackedFloat16", "LiteralOnly"}, 25: {"PackedInt32", "Literal"},
	26: {"PackedFloat32", "Literal"},
	27: {"Int16", "Inline"}, 28: {"Int32", "Inline"}, 29: {"Int64", "Inline"}, 30: {"BFloat16", "Inline"},
	31: {"Float16", "Inline"}, 32: {"Float32", "Inline"}, 33: {"Float64", "Inline"}, 34: {"PackedInt16", "Inline"},
	35: {"PackedBFloat16", "Inline"}, 36: {"PackedFloat16", "Inline"}, 37: {"Int32", "Inline"},
	38: {"Int32", "LiteralOnly"}, 39: {"Int16", "LiteralOnly"}, 40: {"Float64", "LiteralOnly"},
	41: {"Int32", "Inline"}, 42: {"Float32", "Inline"}, 43: {"Float64", "Inline"}, 44: {"Int64", "Literal"},
}

const branchTargetType = 4

// operandSpecs returns the rows that describe an opcode's operands.
func (m *model) operandSpecs(o *opcode) []string {
	var rows []string
	for i, operand := range o.Operands {
		if o.isFolded(i) {
			continue
		}
		fields := []string{"Name: arg." + operand.goName(), "Role: Role" + role(o, i)}
		if t, ok := valueTypes[operand.Type]; ok {
			fields = append(fields, "Type: "+t.value, "Constants: "+t.constants+"Constants")
		}
		if o.isFolded(i - 1) {
			fields = append(fields, "HasModifiers: true")
		}
		if operand.EarlyClobber {
			fields = append(fields, "EarlyClobber: true")
		}
		if operand.TiedTo >= 0 {
			fields = append(fields, fmt.Sprint("tie: ", o.position(operand.TiedTo)+1))
		} else if units := m.plainVGPRUnits(operand.Class, operand.ClassByMode); units > 0 {
			fields = append(fields, fmt.Sprint("vgprUnits: ", units))
		}
		switch {
		case operand.ClassByMode:
			fields = append(fields, fmt.Sprint("class: byISA|", operand.Class))
		case operand.Class >= 0:
			fields = append(fields, fmt.Sprint("class: ", operand.Class+1))
		}
		rows = append(rows, "{"+strings.Join(fields, ", ")+"}")
	}
	return rows
}

// plainVGPRUnits returns the width of the plain VGPRs that an operand's class has in every ISA, or 0.
func (m *model) plainVGPRUnits(class int, isByMode bool) int {
	classes := []int{class}
	if isByMode {
		classes = lo.FilterMap(m.isas, func(set *isa, _ int) (int, bool) {
			number, used := set.ModeClasses[class]
			return number, used
		})
	}
	if len(classes) == 0 || slices.Min(classes) < 0 {
		return 0
	}
	widths := lo.UniqMap(classes, func(number, _ int) int { return m.classes[number].plainVGPRUnits() })
	return lo.Ternary(len(widths) == 1, widths[0], 0)
}

func role(o *opcode, i int) string {
	operand := o.Operands[i]
	has := o.hasTrait
	isRegister := operand.Class >= 0
	switch {
	case i < o.Defs:
		return "Result"
	case operand.Type == branchTargetType:
		return "BranchTarget"
	case has("mubuf", "mtbuf", "smem", "mimg", "vimage", "vsample", "flat", "ds", "spill"):
		if role := memoryRole(o, operand, has); role != "" {
			return role
		}
	case has("export") && isRegister:
		return "Data"
	}
	_, isValue := valueTypes[operand.Type]
	switch {
	case operand.TiedTo >= 0 && (operand.name == "old" || strings.HasSuffix(operand.name, "_in")):
		return "Preserved"
	case isRegister || isValue || operand.name == "" && operand.Type == 0:
		return "Source"
	}
	return "Control"
}

func memoryRole(o *opcode, operand operand, has func(traits ...string) bool) string {
	switch name := operand.name; {
	case name == "srsrc", name == "rsrc", name == "sbase" && has("scalarBuffer"):
		return "Descriptor"
	case name == "ssamp", name == "samp":
		return "Sampler"
	case name == "vaddr" && o.index("saddr") >= 0, name == "soffset", strings.HasPrefix(name, "offset"):
		return "Offset"
	case name == "sbase", name == "saddr", name == "addr", name == "addr_in", strings.HasPrefix(name, "vaddr"):
		return "Base"
	case name == "vdata_in" && !has("store"):
		return "Preserved"
	case operand.Class >= 0 && (strings.Contains(name, "data") || name == "sdst_in"):
		return "Data"
	}
	return ""
}
