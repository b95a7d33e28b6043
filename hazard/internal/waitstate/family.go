package waitstate

import (
	"math/bits"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// A family is a set of the groups of processors that share their rules.
type family uint16

const (
	gfx6 family = 1 << iota
	gfx7
	gfx8
	vega
	gfx908
	gfx90a
	gfx942
	gfx950
	gfx101
	gfx103
	gfx125x
	newer // with no rules of this kind

	numFamilies = iota
	gfx94x      = gfx942 | gfx950
	fromGFX90A  = gfx90a | gfx94x
	gfx9        = vega | gfx908 | fromGFX90A
	gcn         = gfx6 | gfx7 | gfx8 | gfx9
)

func familyOf(t *amdgpu.Target) family {
	switch generation := t.Generation(); {
	case t.Has(feature.GFX103Insts) && generation == 10:
		return gfx103
	case generation == 10:
		return gfx101
	case t.Has(feature.GFX1250Insts) && generation == 12:
		return gfx125x
	case generation > 10:
		return newer
	case t.Has(feature.GFX950Insts):
		return gfx950
	case t.Has(feature.GFX940Insts):
		return gfx942
	case t.Has(feature.GFX90AInsts):
		return gfx90a
	case t.Has(feature.MAIInsts):
		return gfx908
	default:
		return gfx6 << (generation - 6)
	}
}

func (f family) index() int { return bits.TrailingZeros16(uint16(f)) }

func (f family) String() string {
	var names []string
	for _, group := range []struct {
		family
		name string
	}{
		{gfx6, "GFX6"}, {gfx7, "GFX7"}, {gfx8, "GFX8"}, {gfx9, "GFX9, CDNA"}, {vega, "GFX9"}, {gfx908, "gfx908"},
		{gfx90a, "gfx90a"}, {gfx942, "gfx942"}, {gfx950, "gfx950"}, {gfx101, "GFX10.1"}, {gfx103, "GFX10.3"},
		{gfx125x, "gfx1250, gfx1251"},
	} {
		if f&group.family == group.family {
			names, f = append(names, group.name), f&^group.family
		}
	}
	return strings.Join(names, ", ")
}
