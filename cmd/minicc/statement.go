package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile"
)

const workgroupShift = 6 // a workgroup has 64 threads

// A translator turns Go into instructions on virtual registers. It pays no heed to what operands an instruction
// takes: package compile sees to that. A variable is one VGPR, of which a write changes only the active lanes.
type translator struct {
	*build.Builder
	files *token.FileSet
	names map[string]amdgpu.Operand // a slice is a pointer of 64 bits
	err   error
}

func translate(target *amdgpu.Target, name string, source []byte) (*amdgpu.Function, error) {
	if target.Generation() < 8 {
		return nil, fmt.Errorf("%s is too old: the first processors for this compiler are GFX8", target)
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, 0)
	if err != nil {
		return nil, err
	}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil {
			return translateFunction(target, files, function)
		}
	}
	return nil, fmt.Errorf("%s has no function", name)
}

func (t *translator) refuse(node ast.Node, what string) amdgpu.Operand {
	if t.err == nil {
		t.err = fmt.Errorf("%s: %s", t.files.Position(node.Pos()), what)
	}
	return amdgpu.Imm(0)
}

func translateFunction(target *amdgpu.Target, files *token.FileSet, function *ast.FuncDecl) (*amdgpu.Function, error) {
	var parameters []compile.Parameter
	for _, field := range function.Type.Params.List {
		for _, name := range field.Names {
			if _, isSlice := field.Type.(*ast.ArrayType); isSlice {
				parameters = append(parameters, compile.Pointer(name.Name))
			} else {
				parameters = append(parameters, compile.Value(name.Name, valueBits/8))
			}
		}
	}
	if len(parameters) == 0 {
		return nil, fmt.Errorf("%s: the function needs a parameter for the thread's number", files.Position(function.Pos()))
	}
	k, err := compile.NewKernel(target, compile.Signature{Name: function.Name.Name, Parameters: parameters[1:], WorkgroupSize: [3]int{1 << workgroupShift}})
	if err != nil {
		return nil, err
	}
	t := translator{Builder: k.Builder, files: files, names: map[string]amdgpu.Operand{}}
	first := t.Compute(op.S_LSHL_B32, k.WorkgroupID[0], amdgpu.Imm(workgroupShift))
	t.define(parameters[0].Name, t.Compute(op.V_OR_B32_e64, first, k.WorkItemID[0]))
	for i, p := range parameters[1:] {
		if t.names[p.Name] = k.Arguments[i]; !p.IsPointer {
			t.define(p.Name, k.Arguments[i])
		}
	}
	t.statement(function.Body)
	t.Return()
	return k.Function, cmp.Or(t.err, t.Err())
}

func (t *translator) define(name string, value amdgpu.Operand) {
	t.names[name] = t.inVGPR(value)
}

func (t *translator) statement(node ast.Stmt) {
	switch s := node.(type) {
	case *ast.BlockStmt:
		outer := maps.Clone(t.names)
		for _, inner := range s.List {
			t.statement(inner)
		}
		t.names = outer
	case *ast.AssignStmt:
		t.assignment(s)
	case *ast.IncDecStmt:
		operator := map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok]
		t.assign(s.X, t.arithmetic(s, operator, t.value(s.X), amdgpu.Imm(1)))
	case *ast.IfStmt:
		t.conditional(s)
	case *ast.ForStmt:
		t.loop(s)
	default:
		t.refuse(node, "this statement is not supported")
	}
}

func (t *translator) assignment(s *ast.AssignStmt) {
	name, isName := s.Lhs[0].(*ast.Ident)
	switch value := t.value(s.Rhs[0]); {
	case len(s.Lhs) > 1:
		t.refuse(s, "only one value can be assigned at a time")
	case s.Tok == token.DEFINE && isName:
		t.define(name.Name, value)
	case s.Tok == token.ASSIGN:
		t.assign(s.Lhs[0], value)
	default:
		t.assign(s.Lhs[0], t.arithmetic(s, s.Tok-token.ADD_ASSIGN+token.ADD, t.value(s.Lhs[0]), value))
	}
}

func (t *translator) assign(place ast.Expr, value amdgpu.Operand) {
	switch p := place.(type) {
	case *ast.IndexExpr:
		t.store(p, value)
	case *ast.Ident:
		t.Copy(t.value(p), value)
	default:
		t.refuse(place, "only a variable or an element can be assigned to")
	}
}

func (t *translator) conditional(s *ast.IfStmt) {
	if s.Init != nil {
		t.refuse(s, "an if takes only a condition")
	}
	var otherwise func()
	if s.Else != nil {
		otherwise = func() { t.statement(s.Else) }
	}
	t.If(t.condition(s.Cond), func() { t.statement(s.Body) }, otherwise)
}

func (t *translator) loop(s *ast.ForStmt) {
	if s.Init != nil || s.Cond == nil || s.Post != nil {
		t.refuse(s, "a for takes only a condition")
		return
	}
	t.If(t.condition(s.Cond), func() {
		t.Loop(func() amdgpu.Operand {
			t.statement(s.Body)
			return t.condition(s.Cond)
		})
	}, nil)
}
