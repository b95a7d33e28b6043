package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// declaredNames returns the library's packages, and what they declare, written like amdgpu.Desc.IsVALU.
func declaredNames(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for _, pattern := range []string{"*/*.go", "*/*/*.go"} {
		for _, path := range lo.Must(filepath.Glob(filepath.Join(checkout, pattern))) {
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

func TestManualNamesExist(t *testing.T) {
	declared := declaredNames(t)
	goName := regexp.MustCompile("`([a-z]+\\.[A-Z][\\w.]*)`")
	mentions := 0
	for _, p := range readManual(t) {
		// The Python module is called siren.
		for _, mention := range goName.FindAllStringSubmatch(string(p.source), -1) {
			assert.True(t, declared[mention[1]] || strings.HasPrefix(mention[1], "siren."), "%s names %s", p.path, mention[1])
			mentions++
		}
	}
	assert.NotZero(t, mentions)
}

func TestManualParityTableIsWhole(t *testing.T) {
	table, err := os.ReadFile(filepath.Join(checkout, "docs", "siinstrinfo.md"))
	require.NoError(t, err)
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (none|`)").FindAllStringSubmatch(string(table), -1)
	assert.Len(t, lo.UniqBy(rows, func(row []string) string { return row[1] }), 141)
	assert.LessOrEqual(t, lo.CountBy(rows, func(row []string) bool { return row[2] == "none" }), 4)
}
