package lsp

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.lsp.dev/jsonrpc2"
)

func TestLifecycle(t *testing.T) {
	c := connect(t, on("gfx942"))
	refuses := func(code jsonrpc2.Code, response *jsonrpc2.Response) {
		t.Helper()
		require.ErrorIs(t, response.Err(), jsonrpc2.NewError(code, ""))
	}
	c.open("early.s", faulty)
	refuses(jsonrpc2.ServerNotInitialized, c.call("textDocument/hover", `{}`))
	assert.Contains(t, string(c.call("initialize", `{}`).Result()), `"hoverProvider":true`)
	refuses(jsonrpc2.InvalidRequest, c.call("initialize", `{}`))
	refuses(jsonrpc2.MethodNotFound, c.call("textDocument/rename", `{}`))
	refuses(jsonrpc2.InvalidParams, c.call("textDocument/hover", `{"position": "here"}`))
	refuses(jsonrpc2.InvalidParams, c.call("textDocument/hover", ``))
	lo.Must(io.WriteString(c.out, "Content-Length: 5\r\n\r\n{oops"))
	refuses(jsonrpc2.ParseError, <-c.responses)
	c.change("closed.s", contentChange{Text: faulty})

	c.notify("textDocument/didOpen", `{"textDocument": {"uri": "untitled:1", "text": `+encoded(faulty)+`}}`)
	assert.Equal(t, "null", string(c.call("shutdown", ``).Result()))
	published := <-c.published
	assert.Equal(t, "untitled:1", published.URI)
	assert.Equal(t, []string{"2 hazard/trans-use"}, places(published.Diagnostics))
	assert.Equal(t, "untitled:1", published.Diagnostics[0].Related[0].Location.URI)
	refuses(jsonrpc2.InvalidRequest, c.call("textDocument/hover", `{}`))
	c.notify("exit", ``)
	require.NoError(t, <-c.ended)
}

func TestLeaving(t *testing.T) {
	c := start(t, on())
	c.notify("exit", ``)
	require.ErrorIs(t, <-c.ended, ErrNoShutdown)
	for _, input := range []string{"hello\r\n\r\n", "Content-Length: 99999999999\r\n\r\n", "Content-Length: 9\r\n\r\n{"} {
		require.ErrorContains(t, Serve(t.Context(), io.NopCloser(strings.NewReader(input)), io.Discard, on(), ""), "cannot read", input)
	}
}

func TestAMessageOverTheLimitIsNotRead(t *testing.T) {
	header := strings.NewReader(fmt.Sprintf("Content-Length: %d\r\n\r\n", 1<<30+1))
	in := io.NopCloser(io.MultiReader(header, iotest.ErrReader(assert.AnError)))
	require.ErrorIs(t, Serve(t.Context(), in, io.Discard, on(), ""), jsonrpc2.ErrInvalidHeader)
}

func TestSpellingsOfAURIAreOneDocument(t *testing.T) {
	assert.Equal(t, nameOf("file:///c%3A/My%20Code/k.s"), nameOf("file:///C:/My Code/k.s"))
	assert.Equal(t, pathOf("file:///code/%6B.s"), pathOf("file:///code/k.s"))
}

// FuzzEdit asks for everything after any edit of any text. Each request must get its answer.
func FuzzEdit(f *testing.F) {
	f.Add(faulty, "v_", 2, 3, 2, 9)
	f.Add(loads, "😀\r", 4, 100, -1, 2)
	f.Add(".macro m a\n1: v_rcp_f32 v1, \\a\n.endm\nm v0\nv_not_b32 v2, v1 /*", "\n", 9, 0, 9, 0)
	f.Fuzz(func(t *testing.T, content, typed string, line, character, endLine, endCharacter int) {
		if strings.Contains(strings.ToLower(content+typed), "inc") {
			t.Skip("the text could name any file")
		}
		c := start(t, on("gfx942"))
		c.open("k.s", content)
		c.change("k.s", contentChange{&span{position{line, character}, position{endLine, endCharacter}}, typed})
		request[*hover](c, "hover", "k.s", line, character)
		request[[]location](c, "definition", "k.s", line, character)
		request[[]inlayHint](c, "inlayHint", "k.s", 0, 0)
		for _, action := range request[[]codeAction](c, "codeAction", "k.s", 0, 0) {
			assert.NotEmpty(t, action.Edit.Changes[c.uri("k.s")])
		}
	})
}

// FuzzMessages sends any message, and then any bytes. The server must answer the request between them, or have left.
func FuzzMessages(f *testing.F) {
	const opening = `{"jsonrpc": "2.0", "method": "textDocument/%s", %s "params": {"textDocument": {"uri": "untitled:1", "text": %s}, %s}}`
	const place = `{"line": 1, "character": 3}`
	const rest = `"position": ` + place + `, "range": {"end": ` + place + `}, "contentChanges": [{"range": {"start": ` + place + `}, "text": "v"}]`
	framed := func(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }
	for _, method := range []string{"didOpen", "didChange", "didSave", "didClose", "hover", "definition", "inlayHint", "codeAction"} {
		id := lo.Ternary(strings.HasPrefix(method, "did"), "", `"id": 2,`)
		f.Add(fmt.Sprintf(opening, method, id, `"s_nop 0"`, rest), framed(`[{"id": "a"}]`))
	}
	namesAFile := regexp.MustCompile(`(?i)file|inc|\\u|"\\?/`)
	f.Fuzz(func(t *testing.T, message, bytes string) {
		if namesAFile.MatchString(message + bytes) {
			t.Skip("it could name any file")
		}
		in := framed(`{"jsonrpc": "2.0", "id": 1, "method": "initialize"}`) + framed(fmt.Sprintf(opening, "didOpen", "", encoded(faulty), rest)) +
			framed(message) + framed(`{"jsonrpc": "2.0", "id": "last", "method": "shutdown"}`) + bytes
		answers, out := io.Pipe()
		go func() {
			out.CloseWithError(Serve(t.Context(), io.NopCloser(strings.NewReader(in)), out, on("gfx942"), ""))
		}()
		if written, err := io.ReadAll(answers); !strings.Contains(message, "exit") {
			require.Contains(t, string(written), `"id":"last"`, err)
		}
	})
}
