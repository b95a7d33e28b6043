package waitstate

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/hazardtest"
)

func TestRulesFitTheirLimits(t *testing.T) {
	for _, processor := range amdgpu.Processors() {
		book := rulebookFor(amdgputest.Target(t, processor), diag.Strict)
		assert.LessOrEqual(t, len(book.rows), 8*int(unsafe.Sizeof(rowSet{})), processor)
		assert.LessOrEqual(t, book.reach(book.all, mostPasses), longestWait, processor)
	}
}

func TestMissingOperandsDoNoHarm(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx950")}
	b := f.NewBlock()
	for code := range op.All() {
		b.Insts = append(b.Insts, amdgpu.Inst{Op: code})
		if in := &b.Insts[len(b.Insts)-1]; in.Desc().NeverFallsThrough() {
			b = f.NewBlock()
		}
	}
	opts, e := pass.Options{Profile: diag.Strict}, hazardtest.Engine(Pass)
	assert.NotEmpty(t, e.Check(f, opts))
	e.Surplus(f, opts)
	e.Repair(f, opts)
	assert.Empty(t, e.Check(f, opts))
}
