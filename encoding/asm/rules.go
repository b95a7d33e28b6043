package asm

import (
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/syntax"
)

// Rules returns the rules whose breaches only the text shows, so that [Read] reports them.
func Rules() []*diag.Rule {
	return []*diag.Rule{&operandRule, &modifierRule, &mnemonicRule, &fallThroughRule, &unreadRule}
}

const assemblerSource = "LLVM 22's assembler"

var operandRule = diag.Rule{
	ID:      "verify/asm-operand",
	Why:     "Each form of an instruction has a fixed number of operands, and some of them can be only one thing.",
	Targets: "all", Source: assemblerSource,
	Example: diag.Example{Processor: "gfx900", Bad: "v_cmp_eq_u32_e32 s[0:1], v0, v1", Good: "v_cmp_eq_u32_e32 vcc, v0, v1"},
}

var modifierRule = diag.Rule{
	ID:      "verify/asm-modifier",
	Why:     "An instruction has bits only for its own modifiers, and processors differ in which those are.",
	Targets: "all", Source: assemblerSource,
	Example: diag.Example{Processor: "gfx942", Bad: "global_store_dword v[0:1], v2, off glc", Good: "global_store_dword v[0:1], v2, off sc0"},
}

var mnemonicRule = diag.Rule{
	ID:      "verify/asm-mnemonic",
	Why:     "An assembler knows an instruction only by the names that it has on the target.",
	Targets: "all", Source: assemblerSource,
	Example: diag.Example{Processor: "gfx900", Bad: "global_store_b32 v[0:1], v2, off", Good: "global_store_dword v[0:1], v2, off"},
}

var fallThroughRule = diag.Rule{
	ID:      "verify/asm-fall-through",
	Why:     "A kernel is checked as if it had just been launched, so a path that runs into it from other code is not.",
	Targets: "all", Source: "siren's own limits",
	Example: diag.Example{
		Processor: "gfx803",
		Bad:       "v_mov_b32 v0, 0\n.amdgpu_hsa_kernel k\nk:\ns_endpgm",
		Good:      "v_mov_b32 v0, 0\ns_endpgm\n.amdgpu_hsa_kernel k\nk:\ns_endpgm",
	},
}

var unreadRule = diag.Rule{
	ID:      "verify/asm-unread",
	Why:     "A line that siren cannot read may do anything; the lines around it are checked as if it did nothing.",
	Targets: "all", Source: "siren's own limits",
	Example: diag.Example{Processor: "gfx900", Bad: ".p2aling 4\ns_endpgm", Good: ".p2align 4\ns_endpgm"},
}

func ruleFor(subject syntax.Subject) *diag.Rule {
	switch subject {
	case syntax.AboutOperand:
		return &operandRule
	case syntax.AboutMnemonic:
		return &mnemonicRule
	}
	return &modifierRule
}
