package machine

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestShortcutsGiveWhatTheLongWayDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var d Decoder // one for all, as in a library with several targets
	for _, target := range []*amdgpu.Target{
		amdgputest.Target(t, "gfx600"), amdgputest.Target(t, "gfx700"), amdgputest.Target(t, "gfx803"), amdgputest.Target(t, "gfx900"),
		amdgputest.Target(t, "gfx90a"), amdgputest.Target(t, "gfx950"), amdgputest.Target(t, "gfx1030", 64), amdgputest.Target(t, "gfx1030"),
		amdgputest.Target(t, "gfx1100"), amdgputest.Target(t, "gfx1201"), amdgputest.Target(t, "gfx1250"),
	} {
		f, short := &amdgpu.Function{Target: target}, 0
		d.Use(f)
		for i := range numForms {
			for round := 0; round < 24 && forms[i].isUsualFor(target); round++ {
				code := randomInstance(random, target, &forms[i], round)
				got, before := amdgpu.Inst{Flags: amdgpu.Rewritten, Pos: 1, Extra: &amdgpu.Extra{}}, d.decoded
				size := d.Decode(&got, code)
				if want, wantSize := Decode(f, code); size != wantSize || !reflect.DeepEqual(got, want) {
					require.Failf(t, "the two ways differ", "%x on %s: %v of %d bytes, not %v of %d", code, target, &got, size, &want, wantSize)
				}
				if d.decoded == before {
					short++
				}
			}
		}
		require.Greater(t, short, 5000, target)
	}
}

// randomInstance fills the main fields of a form. Some rounds also set its other fields, flip any bit, or cut it short.
func randomInstance(random *rand.Rand, t *amdgpu.Target, f *form, round int) []byte {
	l := &layouts[f.layout]
	varied := ^(l.fixed.pair() | l.ignored.pair())
	if round%4 != 0 {
		varied &^= l.rare
	}
	pair := usualBits(t, f)&^varied | random.Uint64()&varied
	if round%3 == 0 {
		pair ^= 1 << random.IntN(64)
	}
	code := binary.LittleEndian.AppendUint64(nil, pair)
	for _, base := range l.base[2:] {
		code = binary.LittleEndian.AppendUint32(code, base|random.Uint32())
	}
	if round%7 == 0 {
		return code[:1+random.IntN(len(code))]
	}
	return code
}
