package waitcnt

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/engine"
)

func TestWhatIsSkippedMattersOnlyByItsRegisters(t *testing.T) {
	m := newModel(amdgputest.Target(t, "gfx1250"), engine.Judge{})
	for code := range op.Code(math.MaxUint16) {
		in := &amdgpu.Inst{Op: code}
		if d := in.Desc(); d.OnlyComputes() {
			assert.False(t, m.classify(in) != operation{} || counter.MayWait(d) || d.IsWait() || drainsTranslations(d) ||
				signalsBarrier(in) || d.NeverFallsThrough() || mayFollowInOrder(in), code)
		}
	}
}
