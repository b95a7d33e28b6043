package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/siren/siren/amdgpu/amdgputest"
)

const checkout = "../.."

// A page is the README, or a page under docs.
type page struct {
	path   string
	source []byte
	tree   ast.Node
}

func readManual(t *testing.T) []page {
	t.Helper()
	paths := append(lo.Must(filepath.Glob(filepath.Join(checkout, "docs", "*.md"))), filepath.Join(checkout, "README.md"))
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	return lo.Map(paths, func(path string, _ int) page {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		return page{path, source, parser.Parse(text.NewReader(source))}
	})
}

func nodesOf[T ast.Node](p page) (nodes []T) {
	lo.Must0(ast.Walk(p.tree, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if wanted, ok := node.(T); ok && isEntering {
			nodes = append(nodes, wanted)
		}
		return ast.WalkContinue, nil
	}))
	return nodes
}

// anchors returns the names that GitHub gives to the page's headings.
func (p page) anchors() []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	return lo.Map(nodesOf[*ast.Heading](p), func(h *ast.Heading, _ int) string {
		return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(string(h.Lines().Value(p.source)), "")), " ", "-")
	})
}

func (p page) relativeLinks() []string {
	links := slices.Concat(
		lo.Map(nodesOf[*ast.Link](p), func(l *ast.Link, _ int) string { return string(l.Destination) }),
		lo.Map(nodesOf[*ast.Image](p), func(i *ast.Image, _ int) string { return string(i.Destination) }))
	return lo.Reject(links, func(link string, _ int) bool { return strings.Contains(link, "://") })
}

func TestManualLinksResolve(t *testing.T) {
	pages := readManual(t)
	anchors := lo.SliceToMap(pages, func(p page) (string, []string) { return p.path, p.anchors() })
	isLinked := map[string]bool{filepath.Join(checkout, "README.md"): true}
	for _, p := range pages {
		for _, link := range p.relativeLinks() {
			file, anchor, hasAnchor := strings.Cut(link, "#")
			path := lo.Ternary(file == "", p.path, filepath.Join(filepath.Dir(p.path), file))
			isLinked[path] = isLinked[path] || path != p.path
			_, err := os.Stat(path)
			require.NoError(t, err, "%s links to %s", p.path, link)
			assert.True(t, !hasAnchor || slices.Contains(anchors[path], anchor), "%s links to %s", p.path, link)
		}
	}
	for _, p := range pages {
		assert.True(t, isLinked[p.path], "no other page links to %s", p.path)
	}
}

// A step is a command of a console block, with the output that the page shows for it.
type step struct {
	command, shown string
	end            int // where shown ends in the page
	isHidden       bool
}

// accepts reports whether the page shows this output. A line "..." stands for any lines.
func (s step) accepts(output string) bool {
	gap := regexp.MustCompile(`(?m)^\\\.\\\.\\\.\n`)
	return regexp.MustCompile(`^` + gap.ReplaceAllLiteralString(regexp.QuoteMeta(s.shown), `(.*\n)*`) + `$`).MatchString(output)
}

// steps returns what a reader of the page does: run each command of a console block, and save each block with file=PATH.
func (p page) steps() (steps []step) {
	for _, block := range nodesOf[*ast.FencedCodeBlock](p) {
		if block.Info == nil {
			continue
		}
		language, file, isFile := strings.Cut(string(block.Info.Value(p.source)), " file=")
		if isFile {
			command := "mkdir -p " + filepath.Dir(file) + " && cat > " + file + " <<'END OF FILE'\n" + string(block.Lines().Value(p.source)) + "END OF FILE"
			steps = append(steps, step{command: command, isHidden: true})
		}
		if language != "console" {
			continue
		}
		for _, segment := range block.Lines().Sliced(0, block.Lines().Len()) {
			line := string(segment.Value(p.source))
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: strings.TrimSpace(command)})
			} else {
				steps[len(steps)-1].shown += line
			}
			steps[len(steps)-1].end = segment.Stop
		}
	}
	return steps
}

// TestManual follows each page from top to bottom, in one shell.
func TestManual(t *testing.T) {
	for _, p := range readManual(t) {
		steps := p.steps()
		if len(steps) == 0 {
			continue
		}
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			t.Parallel()
			outputs := runSteps(t, startingFolder(t, p), steps)
			updated := p.source
			for i, s := range slices.Backward(steps) {
				if s.accepts(outputs[i]) {
					continue
				}
				if *update && !s.isHidden {
					updated = slices.Concat(updated[:s.end-len(s.shown)], []byte(outputs[i]), updated[s.end:])
				} else {
					assert.Equal(t, s.shown, outputs[i], "$ %s", s.command)
				}
			}
			if !bytes.Equal(updated, p.source) {
				require.NoError(t, os.WriteFile(p.path, updated, 0o600))
			}
		})
	}
}

// startingFolder makes a stand-in for a checkout in which siren has been built. It is also a module that can import siren.
// The README starts at its root, and every other page in its testdata/examples.
func startingFolder(t *testing.T, p page) string {
	root := t.TempDir()
	examples := filepath.Join(root, "testdata", "examples")
	require.NoError(t, os.CopyFS(examples, os.DirFS(filepath.Join(checkout, "testdata", "examples"))))
	require.NoError(t, os.Symlink(lo.Must(exec.LookPath("siren")), filepath.Join(root, "siren")))
	for name, content := range map[string]string{
		"go.mod":  "module example.com/manual\ngo 1.26.0\n",
		"go.work": fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", lo.Must(filepath.Abs(checkout))),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return lo.Ternary(filepath.Base(filepath.Dir(p.path)) == "docs", examples, root)
}

// runSteps returns what each step prints. Exit code 1 is for findings. A higher one counts as output, unless the page asks for it.
func runSteps(t *testing.T, folder string, steps []step) []string {
	script := ""
	for i, s := range steps {
		if tool := regexp.MustCompile(`^(\S+)-22 `).FindStringSubmatch(s.command); tool != nil {
			amdgputest.LLVM(t, tool[1])
		}
		script += s.command + "\ncode=$?\n"
		if i+1 == len(steps) || steps[i+1].command != "echo $?" {
			script += `[ $code -le 1 ] || echo "exit code $code"` + "\n"
		}
		script += `printf '\0'; (exit $code)` + "\n"
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script+"exit 0")
	shell.Dir = folder
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	outputs := strings.Split(string(output), "\x00")
	require.Len(t, outputs, len(steps)+1, "%s", output)
	return outputs
}
