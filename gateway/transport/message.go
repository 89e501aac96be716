package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sluice/sluice/gateway"
)

const (
	// maxMessageBytes bounds an HTTP body and a line on stdio.
	maxMessageBytes = 4 << 20
	maxIDBytes      = 256
	maxClientBytes  = 200
)

func tooLarge(limit int64) string {
	return fmt.Sprintf("the message is over %g MiB: send smaller arguments", float64(limit)/(1<<20))
}

var byteOrderMark = []byte("\uFEFF")

// message is one JSON-RPC message, decoded as far as routing needs. Its values are slices of raw.
type message struct {
	// service is what the message was sent to, and notify, if set, sends its sender a notification.
	service gateway.Service
	notify  func(*reply)
	// asker is how a call asks its sender something.
	asker asker

	raw    []byte
	id     jsontext.Value // nil in a notification
	method mcp.MCPMethod  // empty in a response
	// result is a response's, and nil if that is an error.
	result jsontext.Value

	name      string // of the tool, or the resource's URI
	arguments jsontext.Value
	cancelled jsontext.Value // the id that notifications/cancelled names
	// requestState and inputResponses are those of a call that is repeated after an input request.
	requestState, inputResponses jsontext.Value

	// version is the revision that _meta names; a legacy request has none.
	version       string
	traceParent   string
	progressToken jsontext.Value
	// clientInfo and capabilities come from initialize or, in a modern request, from _meta.
	clientInfo   jsontext.Value
	capabilities jsontext.Value
}

func (m *message) modern() bool { return mcp.IsModernProtocol(m.version) }

// isRequest reports whether the message wants an answer.
func (m *message) isRequest() bool { return m.id != nil && m.method != "" }

// isCall reports whether the message goes through the gateway's pipeline, and so may take long.
func (m *message) isCall() bool {
	return m.method == mcp.MethodToolsCall || m.method == mcp.MethodResourcesRead
}

// decode fills the message from its bytes. After a failure, id is set if it could be read.
func (m *message) decode(raw []byte) *rpcError {
	m.raw = bytes.TrimPrefix(raw, byteOrderMark)
	if jsontext.Value(m.raw).Kind() == '[' {
		return &rpcError{code: mcp.INVALID_REQUEST, message: "batches are not supported: send one JSON-RPC message at a time"}
	}
	var version, id, method, params, result, failure jsontext.Value
	if err := pick(m.raw, member{"jsonrpc", &version}, member{"id", &id}, member{"method", &method},
		member{"params", &params}, member{"result", &result}, member{"error", &failure}); err != nil {
		return err
	}
	if method == nil && (result != nil || failure != nil) {
		if m.result = result; validID(id) {
			m.id = id
		}
		return nil
	}
	if id != nil && !validID(id) {
		return &rpcError{code: mcp.INVALID_REQUEST, message: "id must be a string or a number, of at most 256 bytes"}
	}
	m.id, m.method = id, mcp.MCPMethod(text(method))
	if text(version) != mcp.JSONRPC_VERSION || m.method == "" {
		return &rpcError{code: mcp.INVALID_REQUEST, message: `a request needs "jsonrpc":"2.0" and a method`}
	}
	return m.decodeParams(params)
}

func validID(id jsontext.Value) bool {
	// The decoder has passed it, but lets any bytes into a string.
	return len(id) <= maxIDBytes && (id.Kind() == '0' || id.Kind() == '"' && id.IsValid())
}

func (m *message) decodeParams(params jsontext.Value) *rpcError {
	if params.Kind() != '{' {
		return nil
	}
	var name, uri, meta jsontext.Value
	if err := pick(params, member{"name", &name}, member{"arguments", &m.arguments}, member{"_meta", &meta}, member{"uri", &uri},
		member{"requestId", &m.cancelled}, member{"clientInfo", &m.clientInfo}, member{"capabilities", &m.capabilities},
		member{"requestState", &m.requestState}, member{"inputResponses", &m.inputResponses}); err != nil {
		return err
	}
	if m.method == mcp.MethodResourcesRead {
		name = uri
	}
	m.name = text(name)
	if meta.Kind() != '{' {
		return nil
	}
	var version, clientInfo, capabilities, traceParent, progressToken jsontext.Value
	if err := pick(meta, member{mcp.MetaKeyProtocolVersion, &version}, member{mcp.MetaKeyClientInfo, &clientInfo},
		member{mcp.MetaKeyClientCapabilities, &capabilities}, member{"traceparent", &traceParent}, member{"progressToken", &progressToken}); err != nil {
		return err
	}
	if validID(progressToken) {
		m.progressToken = progressToken
	}
	m.version, m.traceParent = text(version), text(traceParent)
	if m.modern() {
		m.clientInfo, m.capabilities = clientInfo, capabilities
	}
	return nil
}

// client is the name and version that the client gives, cut to a size fit for a record.
func (m *message) client() string {
	var name, version jsontext.Value
	if m.clientInfo.Kind() != '{' || pick(m.clientInfo, member{"name", &name}, member{"version", &version}) != nil {
		return ""
	}
	client := strings.TrimSuffix(text(name)+"/"+text(version), "/")
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == unicode.ReplacementChar {
			return -1
		}
		return r
	}, client[:min(len(client), maxClientBytes)])
}

// member asks pick for one member of an object.
type member struct {
	name  string
	value *jsontext.Value
}

type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	// Faults inside a tool's arguments are the pipeline's to refuse and record.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// pick finds members of a JSON object without copying them. It refuses one that
// is repeated or spelt in another case, which a proxy in front, or mcp-go
// behind, might read differently.
func pick(object []byte, wanted ...member) *rpcError {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.input = *bytes.NewBuffer(object)
	dec := &s.decoder
	dec.Reset(&s.input, lenient...)

	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return malformed(dec)
	}
	// next slices the input, since what the decoder returns lasts only until its next read.
	next := func() (jsontext.Value, error) {
		value, err := dec.ReadValue()
		end := int(dec.InputOffset())
		return object[end-len(value) : end : end], err
	}
	for dec.PeekKind() != '}' {
		name, err := next()
		if err != nil {
			return malformed(dec)
		}
		value, err := next()
		if err != nil {
			return malformed(dec)
		}
		if err := assign(wanted, content(name), value); err != nil {
			return err
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return malformed(dec)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return malformed(dec)
	}
	return nil
}

func assign(wanted []member, name []byte, value jsontext.Value) *rpcError {
	for _, w := range wanted {
		if !bytes.EqualFold(name, []byte(w.name)) {
			continue
		}
		if string(name) != w.name || *w.value != nil {
			return &rpcError{code: mcp.INVALID_REQUEST, message: `the member "` + w.name + `" must appear once, in exactly that case`}
		}
		*w.value = value
		break
	}
	return nil
}

func malformed(dec *jsontext.Decoder) *rpcError {
	return &rpcError{code: mcp.PARSE_ERROR, message: fmt.Sprintf("the message is not one JSON object: the fault is after byte %d", dec.InputOffset())}
}

// text is a JSON string's content, and empty for any other value.
func text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	return string(content(value))
}

// content unquotes a string that the decoder has passed.
func content(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left is invalid Unicode, which is replaced.
	unquoted, _ := jsontext.AppendUnquote(nil, quoted)
	return unquoted
}
