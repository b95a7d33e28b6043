package project

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check/internal/spelling"
)

// maxSize bounds a project file. One that lists a thousand files by name is smaller.
const maxSize = 256 << 10

func projectKeys() []string { return []string{"files", "baseline", "exclude"} }

func filesKeys() []string {
	return []string{"match", "mcpu", "wave", "profile", "include", "define", "workgroup", "lds", "disable"}
}

// A parser reads one project file, and goes on after a fault.
type parser struct {
	*Project
	data     []byte
	validate func(Settings) error
	faults   []error
}

// parse reads the project file of a real folder. Its error joins a [*diag.Error] for each fault.
func parse(folder string, data []byte, validate func(Settings) error) (*Project, error) {
	p := parser{Project: &Project{Folder: folder, Name: filepath.Join(spelling.Short(folder), FileName)}, validate: validate}
	var err error
	if p.data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, err
	}
	root, err := parseTree(p.Name, p.data)
	if err != nil {
		return nil, err
	}
	for _, v := range root.members {
		switch v.key {
		case "files":
			p.sections = lo.Map(v.elements(), p.section)
		case "baseline":
			p.Baseline = p.path(v, 0)
		case "exclude":
			p.excluded = lo.Map(v.elements(), p.pattern)
		default:
			p.refuseKey(v, projectKeys(), filesKeys(), "under [[files]]")
		}
	}
	return p.Project, errors.Join(p.faults...)
}

func (p *parser) section(table *value, _ int) (s section) {
	if !p.expect(table, unstable.Table, "a table under [[files]]") {
		return s
	}
	before := len(p.faults)
	for _, v := range table.members {
		if v.key == "match" {
			s.patterns = lo.Map(v.elements(), p.pattern)
			continue
		}
		faults := len(p.faults)
		setting := p.setting(v)
		if len(p.faults) == faults {
			p.check(v, p.validate(setting))
		}
		s.Settings = s.Overridden(setting)
	}
	switch {
	case len(p.faults) > before:
	case len(s.patterns) == 0:
		p.fail(table, `these settings are for no file: add a pattern, such as match = "**/*.s"`)
	default:
		p.check(lo.CoalesceOrEmpty(table.named["wave"], table), p.validate(s.Settings))
	}
	return s
}

func (p *parser) setting(v *value) (s Settings) {
	switch v.key {
	case "mcpu":
		if s.Targets = lo.Map(v.elements(), p.target); len(s.Targets) == 0 {
			p.fail(v, "mcpu names no target")
		}
	case "wave":
		s.WaveSize = int(p.integer(v))
	case "profile":
		s.Profile, s.HasProfile = p.profile(v), true
	case "include":
		s.IncludeDirs = lo.Map(v.elements(), p.path)
	case "define":
		if p.expect(v, unstable.Table, "a table, such as { TILE = 64 }") {
			s.Defines = lo.SliceToMap(v.members, func(symbol *value) (string, int64) { return symbol.key, p.integer(symbol) })
		}
	case "workgroup":
		s.Launch.Workgroup = [3]int{1, 1, 1}
		sizes := lo.Map(v.elements(), func(size *value, _ int) int { return int(p.integer(size)) })
		if copy(s.Launch.Workgroup[:], sizes) < max(len(sizes), 1) || slices.Equal(sizes, []int{0, 0, 0}) {
			p.fail(v, "workgroup takes one to three sizes, such as [16, 16]")
		}
	case "lds":
		s.Launch.LDS, s.Launch.HasLDS = int(p.integer(v)), true
	case "disable":
		s.Disable = lo.Map(v.elements(), p.text)
	default:
		p.refuseKey(v, filesKeys(), projectKeys(), "at the top, before the first [[files]]")
	}
	return s
}

func (p *parser) refuseKey(v *value, known, foreign []string, home string) {
	switch suggestion := diag.Suggest(v.key, slices.Values(known)); {
	case slices.Contains(foreign, v.key):
		p.fail(v, fmt.Sprintf("the key %q belongs %s", v.key, home))
	case suggestion != "":
		p.fail(v, fmt.Sprintf("unknown key %q%s", v.key, suggestion))
	default:
		p.fail(v, fmt.Sprintf("unknown key %q; the keys here are %s", v.key, strings.Join(known, ", ")))
	}
}

func (p *parser) text(v *value, _ int) string {
	if p.expect(v, unstable.String, "text in quotes") && v.text == "" {
		p.fail(v, v.key+" cannot be empty")
	}
	return v.text
}

func (p *parser) integer(v *value) int64 {
	if !p.expect(v, unstable.Integer, "an integer") {
		return 0
	}
	number, err := strconv.ParseInt(v.text, 0, 64)
	if err != nil {
		p.fail(v, v.text+" does not fit in 64 bits")
	}
	return number
}

func (p *parser) target(v *value, _ int) string {
	if p.text(v, 0) != "" && v.kind == unstable.String {
		_, err := amdgpu.ParseTarget(v.text)
		p.check(v, err)
	}
	return v.text
}

func (p *parser) profile(v *value) diag.Profile {
	profile, err := diag.ParseProfile(p.text(v, 0))
	if err != nil && v.kind == unstable.String {
		names := []string{diag.Default.String(), diag.LLVM22.String(), diag.Strict.String()}
		p.fail(v, err.Error()+diag.Suggest(v.text, slices.Values(names)))
	}
	return profile
}

func (p *parser) path(v *value, _ int) string {
	if name := filepath.FromSlash(p.text(v, 0)); !filepath.IsAbs(name) {
		return filepath.Join(filepath.Dir(p.Name), name)
	}
	return v.text
}

func (p *parser) pattern(v *value, _ int) string {
	const mostGroups, mostAlternatives = 8, 4096 // each group multiplies the work of a match
	pattern := path.Clean(p.text(v, 0))
	switch {
	case !doublestar.ValidatePattern(pattern) || strings.Count(pattern, "{") > mostGroups:
		p.fail(v, fmt.Sprintf("%q is no pattern: close each [ and {, and use at most %d of the latter", v.text, mostGroups))
	case countAlternatives(pattern) > mostAlternatives:
		p.fail(v, fmt.Sprintf("the braces of this pattern spell more than the limit of %d alternatives", mostAlternatives))
	case path.IsAbs(pattern) || strings.HasPrefix(pattern+"/", "../"):
		p.fail(v, fmt.Sprintf("%q can match nothing: a pattern starts in the folder of %s, and stays below it", v.text, FileName))
	}
	return pattern
}

// countAlternatives may count too many where braces are nested.
func countAlternatives(pattern string) float64 {
	return lo.ProductBy(strings.Split(pattern, "{")[1:], func(group string) float64 { return float64(strings.Count(group, ",") + 1) })
}

func (p *parser) expect(v *value, kind unstable.Kind, wanted string) bool {
	if v.kind != kind {
		p.fail(v, fmt.Sprintf("%s takes %s", v.key, wanted))
	}
	return v.kind == kind
}

func (p *parser) check(v *value, err error) {
	if err != nil {
		p.fail(v, err.Error())
	}
}

func (p *parser) fail(v *value, cause string) {
	const mostFaults = 50
	if len(p.faults) < mostFaults {
		p.faults = append(p.faults, &diag.Error{Location: v.locate(p.Name, p.data), Cause: cause})
	}
}
