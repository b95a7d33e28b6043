package lsp

import "go.lsp.dev/jsonrpc2"

// These are the parts of the Language Server Protocol 3.17 that the server uses, under their names there.

const contentModified jsonrpc2.Code = -32801

type position struct {
	Line      int `json:"line"`
	Character int `json:"character"` // in UTF-16 code units
}

type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   string `json:"uri"`
	Range span   `json:"range"`
}

type initializeParams struct {
	RootURI      string `json:"rootUri"`
	Capabilities struct {
		Workspace struct {
			DidChangeWatchedFiles struct {
				DynamicRegistration bool `json:"dynamicRegistration"`
			} `json:"didChangeWatchedFiles"`
			InlayHint struct {
				RefreshSupport bool `json:"refreshSupport"`
			} `json:"inlayHint"`
		} `json:"workspace"`
	} `json:"capabilities"`
}

const capabilities = `{
	"textDocumentSync": {"openClose": true, "change": 2, "save": {}},
	"codeActionProvider": {"codeActionKinds": ["` + quickFix + `", "` + fixAll + `"]},
	"hoverProvider": true, "definitionProvider": true, "inlayHintProvider": true
}`

const watchers = `{"registrations": [{"id": "siren", "method": "workspace/didChangeWatchedFiles", "registerOptions": {"watchers": [
	{"globPattern": "**/siren.toml"}, {"globPattern": "**/*.inc"}, {"globPattern": "**/*baseline*.json"}
]}}]}`

// documentParams has the fields of all messages about one document.
type documentParams struct {
	TextDocument struct {
		URI     string `json:"uri"`
		Version int    `json:"version"`
		Text    string `json:"text"`
	} `json:"textDocument"`
	ContentChanges []contentChange `json:"contentChanges"`
	Position       position        `json:"position"`
	Range          span            `json:"range"`
	Context        struct {
		Only []string `json:"only"`
	} `json:"context"`
}

type contentChange struct {
	Range *span  `json:"range"` // nil for the whole text
	Text  string `json:"text"`
}

type severity int

const (
	severityError severity = iota + 1
	severityWarning
	severityInformation
)

type diagnostic struct {
	Range    span                 `json:"range"`
	Severity severity             `json:"severity"`
	Code     string               `json:"code,omitempty"`
	Source   string               `json:"source"`
	Message  string               `json:"message"`
	Related  []relatedInformation `json:"relatedInformation,omitempty"`
}

type relatedInformation struct {
	Location location `json:"location"`
	Message  string   `json:"message"`
}

type publishParams struct {
	URI         string       `json:"uri"`
	Version     *int         `json:"version,omitempty"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type logParams struct {
	Type    severity `json:"type"`
	Message string   `json:"message"`
}

const (
	quickFix = "quickfix"
	fixAll   = "source.fixAll"
)

type codeAction struct {
	Title       string        `json:"title"`
	Kind        string        `json:"kind"`
	Diagnostics []diagnostic  `json:"diagnostics,omitempty"`
	IsPreferred bool          `json:"isPreferred,omitempty"`
	Edit        workspaceEdit `json:"edit"`
}

type workspaceEdit struct {
	Changes map[string][]textEdit `json:"changes"`
}

type textEdit struct {
	Range   span   `json:"range"`
	NewText string `json:"newText"`
}

type hover struct {
	Contents markupContent `json:"contents"`
	Range    span          `json:"range"`
}

type markupContent struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

type inlayHint struct {
	Position    position `json:"position"`
	Label       string   `json:"label"`
	Tooltip     string   `json:"tooltip"`
	PaddingLeft bool     `json:"paddingLeft"`
}
