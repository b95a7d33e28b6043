package flow_test

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

type priority struct {
	*flow.Prepared
	isRaised bool
	found    map[*amdgpu.Inst]bool
}

func (p *priority) Enter(_ int, entry *bool) { p.isRaised = *entry }

func (p *priority) Transfer(at flow.Site, end int) {
	for ; int(at.Index) < end; at.Index++ {
		switch in := p.Inst(at); {
		case in.Op == op.S_SETPRIO:
			p.isRaised = in.Args[0].Imm() > 0
		case in.Op == op.S_ENDPGM && p.isRaised:
			p.found[in] = true
		}
	}
}

func (p *priority) Join(entry *bool, _ flow.Edge) (changed bool) {
	changed, *entry = p.isRaised && !*entry, p.isRaised || *entry
	return changed
}

// This analysis finds each s_endpgm that some path reaches with a raised priority.
func ExampleForward() {
	target, _ := amdgpu.ParseTarget("gfx942")
	f := &amdgpu.Function{Target: target}
	raise, lower, end := f.NewBlock(), f.NewBlock(), f.NewBlock()
	raise.Insts = []amdgpu.Inst{f.Build(op.S_SETPRIO, amdgpu.Imm(3)), f.Build(op.S_CBRANCH_SCC0, end.ID.Operand())}
	lower.Insts = []amdgpu.Inst{f.Build(op.S_SETPRIO, amdgpu.Imm(0))}
	end.Insts = []amdgpu.Inst{f.Build(op.S_ENDPGM, amdgpu.Imm(0))}

	prepared := flow.Prepare(f)
	p := priority{Prepared: prepared, found: map[*amdgpu.Inst]bool{}}
	flow.Forward(prepared, make([]bool, len(prepared.Succs)), &p)
	fmt.Println(p.found[&end.Insts[0]])
	// Output: true
}
