package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/uri"

	"github.com/siren/siren/verify/check"
)

// A client is an editor with a folder of its own.
type client struct {
	testing.TB
	folder    string
	out       io.WriteCloser
	stream    jsonrpc2.Stream
	responses chan *jsonrpc2.Response
	published chan publishParams
	ended     chan error
	history   []publishParams
	version   int
}

func on(targets ...string) check.Options { return check.Options{Targets: targets} }

// connect starts a server, and sends nothing.
func connect(tb testing.TB, options check.Options) *client {
	tb.Helper()
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	c := &client{
		TB: tb, folder: realPath(tb.TempDir()), out: clientOut,
		responses: make(chan *jsonrpc2.Response, 100), published: make(chan publishParams, 100), ended: make(chan error, 1),
	}
	c.stream = jsonrpc2.NewStream(struct {
		io.Reader
		io.WriteCloser
	}{clientIn, clientOut})
	go func() {
		c.ended <- Serve(context.Background(), serverIn, serverOut, options, "test")
		serverOut.Close()
	}()
	go c.listen()
	tb.Cleanup(func() { clientOut.Close() })
	return c
}

func (c *client) listen() {
	for {
		switch message, _, err := c.stream.Read(context.Background()); message := message.(type) {
		case *jsonrpc2.Response:
			c.responses <- message
		case *jsonrpc2.Notification:
			var params publishParams
			if message.Method() == "textDocument/publishDiagnostics" && json.Unmarshal(message.Params(), &params) == nil {
				c.published <- params
			}
		default:
			if err != nil {
				return
			}
		}
	}
}

func start(tb testing.TB, options check.Options) *client {
	tb.Helper()
	c := connect(tb, options)
	require.NoError(tb, c.call("initialize", fmt.Sprintf(`{"rootUri": %q}`, c.uri(""))).Err())
	c.notify("initialized", `{}`)
	return c
}

// edit runs a test in which time passes only when all work is done.
func edit(t *testing.T, options check.Options, test func(c *client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(start(t, options)) })
}

func (c *client) uri(name string) string { return uri.File(filepath.Join(c.folder, name)).String() }

func (c *client) write(name, content string) {
	path := filepath.Join(c.folder, name)
	require.NoError(c, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(c, os.WriteFile(path, []byte(content), 0o600))
}

func (c *client) notify(method, params string) {
	lo.Must(c.stream.Write(c.Context(), jsonrpc2.NewNotification(method, []byte(params))))
}

func (c *client) call(method, params string) *jsonrpc2.Response {
	lo.Must(c.stream.Write(c.Context(), jsonrpc2.NewCall(jsonrpc2.NewNumberID(1), method, []byte(params))))
	return <-c.responses
}

func encoded[Value any](value Value) string { return string(lo.Must(json.Marshal(value))) }

func (c *client) open(name, content string) {
	c.notify("textDocument/didOpen", fmt.Sprintf(`{"textDocument": {"uri": %q, "version": %d, "text": %s}}`, c.uri(name), c.version, encoded(content)))
}

func (c *client) change(name string, changes ...contentChange) {
	c.version++
	c.notify("textDocument/didChange", fmt.Sprintf(`{"textDocument": {"uri": %q, "version": %d}, "contentChanges": %s}`, c.uri(name), c.version, encoded(changes)))
}

func (c *client) close(name string) {
	c.notify("textDocument/didClose", fmt.Sprintf(`{"textDocument": {"uri": %q}}`, c.uri(name)))
}

// apply sends the edits of an action as changes, the last first so that the others keep their places.
func (c *client) apply(name string, action codeAction) {
	changes := lo.Map(action.Edit.Changes[c.uri(name)], func(e textEdit, _ int) contentChange { return contentChange{&e.Range, e.NewText} })
	slices.Reverse(changes)
	c.change(name, changes...)
}

// request asks about a position, or about all lines from it on.
func request[Result any](c *client, method, name string, line, character int) (result Result) {
	c.Helper()
	at := position{line, character}
	response := c.call("textDocument/"+method, fmt.Sprintf(`{"textDocument": {"uri": %q}, "position": %s, "range": %s}`,
		c.uri(name), encoded(at), encoded(span{at, position{Line: 1 << 20}})))
	require.NoError(c, response.Err())
	require.NoError(c, json.Unmarshal(response.Result(), &result))
	return result
}

// shownNow returns what the editor shows for a file before any time has passed.
func (c *client) shownNow(name string) []diagnostic {
	c.Helper()
	for synctest.Wait(); len(c.published) > 0; {
		c.history = append(c.history, <-c.published)
	}
	last, _, found := lo.FindLastIndexOf(c.history, func(p publishParams) bool { return p.URI == c.uri(name) })
	require.True(c, found, "nothing was published for %s", name)
	require.NotNil(c, last.Diagnostics)
	return last.Diagnostics
}

func (c *client) shown(name string) []diagnostic {
	c.Helper()
	time.Sleep(2 * pause)
	return c.shownNow(name)
}

func places(diagnostics []diagnostic) []string {
	return lo.Map(diagnostics, func(d diagnostic, _ int) string { return fmt.Sprint(d.Range.Start.Line, " ", d.Code) })
}

func within(line, start, end int) span { return span{position{line, start}, position{line, end}} }
