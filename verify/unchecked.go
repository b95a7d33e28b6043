package verify

import (
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// reportOpaque reports an instruction whose content siren cannot see.
func (c *checker) reportOpaque() {
	var content amdgpu.Operand
	if len(c.in.Args) > 0 {
		content = c.in.Args[0]
	}
	if generic := c.f.Symbol(content).Name; c.in.Op == op.Invalid && generic != "" {
		c.errorf(&genericOpcodeRule, "%.60s is a generic opcode, so nothing of this function was checked", generic).
			as(diag.SeverityUnchecked).cure("give siren the MIR after instruction selection")
	} else if c.in.Op == op.Invalid && len(c.in.Args) > 0 { // without a word it is a bad line, which its reader reports
		c.errorf(&unknownWordRule, "%#08x is no instruction of %s, so what it reads and writes is unknown", uint32(content.Imm()), c.t.Processor()).
			as(diag.SeverityUnchecked).cure("check the target; if this is data, move it out of the code")
	} else if holdsInstructions(c.f.Symbol(content).Name) {
		c.errorf(&inlineAsmRule, "the instructions of inline assembly are only text in MIR").
			as(diag.SeverityUnchecked).cure("check the assembly that the compiler makes of this function")
	}
}

// holdsInstructions reports whether the text of inline assembly, as MIR quotes it, has more than comments.
func holdsInstructions(quoted string) bool {
	for line := range strings.SplitSeq(strings.TrimPrefix(quoted, "&"), `\0A`) {
		line = strings.Trim(strings.ReplaceAll(line, `\09`, ""), `" `)
		if line != "" && !strings.HasPrefix(line, ";") && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "#") {
			return true
		}
	}
	return false
}

// reportUnchecked reports what keeps the function as a whole from being checked.
func (c *checker) reportUnchecked() {
	if c.code.Census().Flags&amdgpu.Unresolved == 0 {
		return
	}
	for in, why := range flow.Unresolved(c.f) {
		c.visit(in)
		c.errorf(&controlFlowRule, "%s", why).as(diag.SeverityUnchecked).
			cure("use a label or a constant if you can; if not, check by hand what this may reach")
	}
}

// reportUnknownTarget says once for the function that nothing of it is checked.
func (c *checker) reportUnknownTarget() {
	for _, b := range c.f.Blocks {
		if len(b.Insts) > 0 {
			c.visit(&b.Insts[0])
			c.errorf(&incompleteTargetRule, "siren knows %s only by name, and has checked nothing of this function", c.t.Processor()).
				as(diag.SeverityUnchecked).cure("do not take a lack of other findings as proof")
			return
		}
	}
}
