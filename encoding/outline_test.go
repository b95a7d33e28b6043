package encoding_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
)

const outlineMacros = `
.macro function name
.globl \name
.protected \name
.type \name,@function
\name:
.endm
.macro kernel name
.rodata
.p2align 6
.amdhsa_kernel \name
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 32
.end_amdhsa_kernel
.text
function \name
.endm
.macro address name
s_getpc_b64 s[4:5]
s_add_u32 s4, s4, \name@rel32@lo+4
s_addc_u32 s5, s5, \name@rel32@hi+12
.endm
`

var outlineTarget = amdgpu.TargetChoice{ID: "gfx900"}

// outlineOf gives each function as its name, its number of instructions, its callees, and a ? if it is not all checked.
func outlineOf(t *testing.T, input []byte) string {
	t.Helper()
	var functions []string
	for unit, err := range encoding.Read(bytes.NewReader(input), int64(len(input)), encoding.Options{Target: outlineTarget}) {
		require.NoError(t, err)
		for i := range unit.NumFunctions() {
			f, err := unit.Function(i, nil)
			require.NoError(t, err)
			text, isUnchecked := fmt.Sprint(f.Name, " ", f.NumInsts()), len(unit.Findings(i)) > 0
			for _, b := range f.Blocks {
				for _, in := range b.Insts {
					if isUnchecked = isUnchecked || in.Is(amdgpu.Unresolved); f.Callee != nil && f.Callee(&in) != nil {
						assert.Equal(t, amdgpu.Callable, f.Callee(&in).Kind)
						text += " calls " + f.Callee(&in).Name
					}
				}
			}
			functions = append(functions, text+map[bool]string{true: " ?"}[isUnchecked])
		}
	}
	slices.Sort(functions)
	return strings.Join(functions, ", ")
}

func TestFunctionsFollowControlInEveryForm(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/outlines.txtar")
	require.NoError(t, err)
	for _, c := range archive.Files {
		t.Run(c.Name, func(t *testing.T) {
			stated := func(form string) string {
				_, rest, _ := strings.Cut(string(c.Data), "; "+form+": ")
				line, _, _ := strings.Cut(rest, "\n")
				return line
			}
			source := append([]byte(outlineMacros), c.Data...)
			assert.Equal(t, stated("want"), outlineOf(t, source), "source")
			file, err := asm.Read(source, asm.Options{Target: outlineTarget})
			require.NoError(t, err)
			object, err := file.Object()
			require.NoError(t, err)
			var binary []byte
			for _, write := range []func() ([]byte, error){object.Relocatable, object.Linked} {
				binary, err = write()
				require.NoError(t, err)
				assert.Equal(t, cmp.Or(stated("binary"), stated("want")), outlineOf(t, binary), "binary")
			}
			path := filepath.Join(t.TempDir(), "k.hsaco")
			require.NoError(t, os.WriteFile(path, binary, 0o600))
			listing := amdgputest.LLVM(t, "llvm-objdump").Run(t, nil, "-dz", path)
			assert.Equal(t, cmp.Or(stated("listing"), stated("want")), outlineOf(t, listing), "listing")
		})
	}
}
