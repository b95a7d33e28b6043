package diag_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu/diag"
)

func ExampleProfile_Severity() {
	for _, profile := range []diag.Profile{diag.Default, diag.LLVM22, diag.Strict} {
		fmt.Println(profile, profile.Severity(diag.Established), profile.Severity(diag.Documented),
			profile.Severity(diag.LLVMOnly), profile.Severity(diag.Suspected))
	}
	// Output:
	// default error error warning warning
	// llvm22 error off error off
	// strict error error error error
}

func TestLocationString(t *testing.T) {
	assert.Equal(t, "k.s", diag.Location{File: "k.s"}.String())
	assert.Equal(t, "k.s:7", diag.Location{File: "k.s", Line: 7}.String())
	assert.Equal(t, "k.s:7:3", diag.Location{File: "k.s", Line: 7, Column: 3}.String())
	assert.Equal(t, "k.o:0x0", diag.Location{File: "k.o", HasAddress: true}.String())
}

func TestSuggestOffersOnlyNearNames(t *testing.T) {
	known := slices.Values([]string{"v_add_f16", "v_add_f32", "s_nop"})
	assert.Equal(t, `; did you mean "v_add_f32"?`, diag.Suggest("V_AD_F32", known))
	assert.Empty(t, diag.Suggest("banana", known))
}
