package op_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/op"
)

func ExampleLookup() {
	code, found := op.Lookup("V_ADD_F32_e32")
	fmt.Println(code == op.V_ADD_F32_e32, found)
	// Output: true true
}

func TestEveryOpcodeIsFoundByItsName(t *testing.T) {
	for code := range op.All() {
		found, _ := op.Lookup(code.String())
		require.Equal(t, code, found)
	}
	for _, name := range []string{"", "INVALID", "v_add_f32_e32", "ZZZ"} {
		_, found := op.Lookup(name)
		assert.False(t, found, name)
	}
}
