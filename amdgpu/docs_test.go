package amdgpu_test

import (
	"debug/elf"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readDoc(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("..", "docs", name))
	require.NoError(t, err)
	return string(text)
}

// declaredNames returns the library's packages, and what they declare, written like amdgpu.Desc.IsVALU.
func declaredNames(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for _, pattern := range []string{"../*/*.go", "../*/*/*.go"} {
		for _, path := range lo.Must(filepath.Glob(pattern)) {
			if !strings.HasSuffix(path, "_test.go") && !strings.HasSuffix(path, "descs_gen.go") {
				file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
				require.NoError(t, err)
				addNames(names, file.Name.Name, file)
			}
		}
	}
	return names
}

func addNames(names map[string]bool, scope string, root ast.Node) {
	add := func(declared ...*ast.Ident) {
		for _, name := range declared {
			names[scope+"."+name.Name] = true
		}
	}
	ast.Inspect(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				add(n.Name)
			} else {
				names[scope+"."+strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*")+"."+n.Name.Name] = true
			}
		case *ast.TypeSpec:
			add(n.Name)
			addNames(names, scope+"."+n.Name.Name, n.Type)
		case *ast.ValueSpec:
			add(n.Names...)
		case *ast.Field:
			add(n.Names...)
		default:
			return true
		}
		return false
	})
}

func TestDocumentedNamesExist(t *testing.T) {
	declared := declaredNames(t)
	for _, page := range []string{"siinstrinfo.md", "library.md", "compile.md", "mir.md"} {
		mentions := regexp.MustCompile("`([a-z]+\\.[A-Z][\\w.]*)`").FindAllStringSubmatch(readDoc(t, page), -1)
		require.NotEmpty(t, mentions, page)
		for _, mention := range mentions {
			assert.True(t, declared[mention[1]], "%s names %s", page, mention[1])
		}
	}
}

func TestParityTableIsWhole(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (none|`)").FindAllStringSubmatch(readDoc(t, "siinstrinfo.md"), -1)
	assert.Len(t, lo.UniqBy(rows, func(row []string) string { return row[1] }), 141)
	assert.LessOrEqual(t, lo.CountBy(rows, func(row []string) bool { return row[2] == "none" }), 4)
}

func TestGuideRunsInAnotherModule(t *testing.T) {
	const module = "github.com/siren/siren"
	dir, root := t.TempDir(), lo.Must(filepath.Abs(".."))
	requirements := strings.Replace(string(lo.Must(os.ReadFile("../go.mod"))), module, "example.com/compiler", 1)
	for name, text := range map[string]string{
		"main.go": regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(readDoc(t, "library.md"))[1],
		"go.mod":  requirements + "require " + module + " v0.0.0\nreplace " + module + ` => "` + root + `"`,
		"go.sum":  string(lo.Must(os.ReadFile("../go.sum"))),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	command := exec.Command("go", "run", ".")
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `(?s)odd_part:.*s_cbranch_execz.*s_cbranch_execnz.*global_store_dword.*global_buffer`, string(output))
	object, err := elf.Open(filepath.Join(dir, "odd_part.hsaco"))
	require.NoError(t, err)
	defer object.Close()
	assert.Equal(t, elf.ET_DYN, object.Type)
}
