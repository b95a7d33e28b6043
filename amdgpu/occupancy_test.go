package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestOccupancy(t *testing.T) {
	for _, c := range []struct {
		processor           string
		vgprs, sgprs, waves int
	}{
		{"gfx700", 24, 56, 9}, {"gfx802", 24, 16, 8}, {"gfx900", 24, 80, 10}, {"gfx900", 25, 16, 9}, {"gfx900", 129, 16, 1}, {"gfx942", 64, 16, 8},
		{"gfx942", 257, 16, 1}, {"gfx1010", 48, 106, 20}, {"gfx1030", 65, 16, 12}, {"gfx1100", 96, 16, 16}, {"gfx1100", 256, 16, 5},
	} {
		assert.Equal(t, c.waves, amdgputest.Target(t, c.processor).Occupancy(c.vgprs, c.sgprs), "%+v", c)
	}
}
