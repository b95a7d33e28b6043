package annotate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A view is what testdata/inspector.html finds in a page that the browser has laid out.
type view struct {
	Title, Text, Tags string
	BrokenLinks       int
	Arcs              [][]string // the code at the upper and the lower end of each path
	PlotWidth         float64
	Backgrounds       []string // in the light and in the dark
}

func inBrowser(t *testing.T, page string) (v view) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs chromium")
	}
	require.NoError(t, err)

	var strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.ServeFile(w, r, "testdata/inspector.html")
		case "/page":
			fmt.Fprint(w, page)
		case "/favicon.ico":
		default:
			strays.Add(1)
		}
	}))
	defer server.Close()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", server.URL,
	}
	if os.Geteuid() == 0 { // for whom it does not start otherwise
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, flags...).Output()
	require.NoError(t, err)
	found := regexp.MustCompile(`(?s)<output>(.+)</output>`).FindSubmatch(dom)
	require.NotNil(t, found, "%s", dom)
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &v))
	assert.Zero(t, strays.Load(), "the page is not self-contained")
	return v
}

func TestThePageInABrowser(t *testing.T) {
	const markup = `</code></title></style><img src=x><script>document.title=1</script>&amp;`
	const load, wait, use = "global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "v_rcp_f32 v2, v1"
	l := listed(t, strings.Join([]string{
		`"` + markup + `":`, load, "; " + markup + "\x1b[2J\u202e", strings.Repeat("s_nop 0\n", 1000),
		"v_rcp_f32 v3, v0", "v_mov_b32 v4, v3", wait, "again:", use, "s_cbranch_scc0 again", "s_endpgm",
	}, "\n"), on("gfx942"))
	l.Name = markup
	var page strings.Builder
	require.NoError(t, l.WriteHTML(&page))

	v := inBrowser(t, page.String())
	assert.Contains(t, v.Title, markup)
	assert.Contains(t, v.Text, markup+", for gfx942")
	assert.Contains(t, v.Text, "; "+markup+`\x1b[2J\u202e`)
	assert.NotRegexp(t, "img|script", v.Tags)
	assert.Contains(t, v.Text, "fix: insert `s_nop 0` before line 1006")
	assert.Equal(t, [][]string{{load, wait}, {wait, use}}, v.Arcs)
	assert.Zero(t, v.BrokenLinks)
	assert.Greater(t, v.PlotWidth, 500.0)
	assert.NotEqual(t, v.Backgrounds[0], v.Backgrounds[1])
}
