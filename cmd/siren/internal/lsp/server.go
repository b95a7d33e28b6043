// Package lsp is siren's language server.
//
// One goroutine reads the messages and owns the documents. Each version of a document gets an [analysis], which runs
// apart and which the next version cancels. A request waits for the analysis of the version that it asks about.
package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"go.lsp.dev/jsonrpc2"

	"github.com/siren/siren/verify/check"
)

// ErrNoShutdown says that the editor has left without asking the server to shut down.
var ErrNoShutdown = errors.New("the editor left without a shutdown request")

type stage uint8

const (
	starting stage = iota
	running
	shutDown
)

type server struct {
	ctx     context.Context
	stream  jsonrpc2.Stream
	options check.Options
	version string

	stage     stage
	client    initializeParams
	documents map[string]*document // by real path
	calls     int64                // that the server has made
	answers   sync.WaitGroup
}

// Serve answers an editor until it leaves. The options win over those of a siren.toml.
func Serve(ctx context.Context, in io.ReadCloser, out io.Writer, options check.Options, version string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream := jsonrpc2.NewStream(struct {
		io.ReadCloser
		io.Writer
	}{in, out})
	s := &server{ctx: ctx, stream: stream, options: options, version: version, documents: map[string]*document{}}
	for {
		message, _, err := stream.Read(ctx)
		if _, isMalformed := errors.AsType[*jsonrpc2.Error](err); isMalformed {
			s.reply(jsonrpc2.ID{}, nil, err)
			continue
		}
		notice, isNotice := message.(*jsonrpc2.Notification)
		switch call, isCall := message.(*jsonrpc2.Call); {
		case errors.Is(err, io.EOF) || isNotice && notice.Method() == "exit":
			if s.answers.Wait(); s.stage != shutDown {
				return ErrNoShutdown
			}
			return nil
		case err != nil:
			return fmt.Errorf("cannot read the editor's next message: %w", err)
		case isCall:
			s.answer(call)
		case isNotice && s.stage == running:
			if err := s.heed(notice); err != nil {
				notify(ctx, stream, "window/logMessage", logParams{severityError, notice.Method() + ": " + err.Error()})
			}
		}
	}
}

func (s *server) answer(call *jsonrpc2.Call) {
	switch method := call.Method(); {
	case s.stage == starting && method == "initialize":
		result, err := s.initialize(call.Params())
		s.reply(call.ID(), result, err)
	case s.stage == starting:
		s.reply(call.ID(), nil, jsonrpc2.NewError(jsonrpc2.ServerNotInitialized, "the first request must be initialize"))
	case s.stage == shutDown || method == "initialize":
		s.reply(call.ID(), nil, jsonrpc2.Errorf(jsonrpc2.InvalidRequest, "it is too late for %s", method))
	case method == "shutdown":
		s.shutDown()
		s.reply(call.ID(), nil, nil)
	case method == "textDocument/codeAction":
		ask(s, call, (*analysis).actions)
	case method == "textDocument/hover":
		ask(s, call, (*analysis).hover)
	case method == "textDocument/inlayHint":
		ask(s, call, (*analysis).hints)
	case method == "textDocument/definition":
		ask(s, call, (*analysis).definitions)
	default:
		s.reply(call.ID(), nil, jsonrpc2.Errorf(jsonrpc2.MethodNotFound, "siren has no method %q", method))
	}
}

func (s *server) initialize(params jsonrpc2.RawMessage) ([]byte, error) {
	if err := decode(params, &s.client); err != nil {
		return nil, err
	}
	s.stage = running
	return json.Marshal(struct {
		Capabilities json.RawMessage   `json:"capabilities"`
		ServerInfo   map[string]string `json:"serverInfo"`
	}{json.RawMessage(capabilities), map[string]string{"name": "siren", "version": s.version}})
}

// shutDown gives the answers and the findings that are due first, but for those of the race check.
func (s *server) shutDown() {
	s.stage = shutDown
	s.answers.Wait()
	for _, d := range s.documents {
		<-d.latest.ready
		d.latest.cancel()
	}
}

func (s *server) heed(notice *jsonrpc2.Notification) error {
	var handle func(*documentParams) error
	switch notice.Method() {
	case "initialized":
		if s.client.Capabilities.Workspace.DidChangeWatchedFiles.DynamicRegistration {
			s.call("client/registerCapability", jsonrpc2.RawMessage(watchers))
		}
		return nil
	case "workspace/didChangeWatchedFiles":
		s.reread()
		return nil
	case "textDocument/didOpen":
		handle = s.open
	case "textDocument/didChange":
		handle = s.change
	case "textDocument/didSave":
		handle = s.save
	case "textDocument/didClose":
		handle = s.close
	default:
		return nil
	}
	var params documentParams
	if err := decodeDocument(notice.Params(), &params); err != nil {
		return err
	}
	return handle(&params)
}

// ask answers a request about a document once that is analysed. Other messages go on meanwhile.
func ask[Result any](s *server, call *jsonrpc2.Call, question func(*analysis, *documentParams) Result) {
	var params documentParams
	id, err := call.ID(), decodeDocument(call.Params(), &params)
	d := s.documents[pathOf(params.TextDocument.URI)]
	if err != nil || d == nil {
		s.reply(id, nil, err)
		return
	}
	asked := d.latest
	s.answers.Go(func() {
		for a := asked; a != nil && a.text == asked.text; a = a.successor.Load() {
			if <-a.ready; a.ctx.Err() != nil {
				continue
			}
			if result := question(a, &params); a.ctx.Err() == nil {
				encoded, err := json.Marshal(result)
				s.reply(id, encoded, err)
				return
			}
		}
		s.reply(id, nil, jsonrpc2.NewError(contentModified, "the document has changed"))
	})
}

func decode[Params any](raw jsonrpc2.RawMessage, params *Params) error {
	if err := json.Unmarshal(raw, params); err != nil && len(raw) > 0 {
		return jsonrpc2.NewError(jsonrpc2.InvalidParams, err.Error())
	}
	return nil
}

func decodeDocument(raw jsonrpc2.RawMessage, params *documentParams) error {
	if err := decode(raw, params); err != nil || params.TextDocument.URI != "" {
		return err
	}
	return jsonrpc2.NewError(jsonrpc2.InvalidParams, "the message names no document")
}

// A write fails only if it is cancelled, or if the editor has left, which the next read shows.
func send(ctx context.Context, stream jsonrpc2.Stream, message jsonrpc2.Message) {
	_, _ = stream.Write(ctx, message)
}

func (s *server) reply(id jsonrpc2.ID, result []byte, err error) {
	send(s.ctx, s.stream, jsonrpc2.NewResponse(id, result, err))
}

// call asks the editor for something whose answer does not matter.
func (s *server) call(method string, params jsonrpc2.RawMessage) {
	s.calls++
	send(s.ctx, s.stream, jsonrpc2.NewCall(jsonrpc2.NewNumberID(s.calls), method, params))
}

// notify sends nothing once the context has ended. The stream tests that under its lock, so nothing stale can overtake.
func notify[Params publishParams | logParams](ctx context.Context, stream jsonrpc2.Stream, method string, params Params) {
	if encoded, err := json.Marshal(params); err == nil {
		send(ctx, stream, jsonrpc2.NewNotification(method, encoded))
	}
}
