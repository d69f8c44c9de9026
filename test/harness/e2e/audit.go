package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"gopkg.in/check.v1"
)

// Request is a call to the API server, as its audit log has it. An exec or a
// watch appears when its response starts, and again when it ends.
type Request struct {
	Verb       string
	RequestURI string
	// Stage is ResponseStarted or ResponseComplete.
	Stage          string
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
	// ImpersonatedUser is the team's account as which the operator made it, if any.
	ImpersonatedUser struct{ Username string }
}

func (k *Cluster) auditLog() string { return filepath.Join(k.folder, "log", "audit.log") }

func (k *Cluster) auditSize() int64 {
	info, err := os.Stat(k.auditLog())
	if err != nil {
		return 0
	}
	return info.Size()
}

// Requests returns the calls that the operator's service account has made. Only
// the local cluster keeps an audit log.
func (op *Operator) Requests(c *check.C) []Request {
	file := must(os.Open(op.auditLog()))(c)
	defer file.Close()
	must(file.Seek(op.auditOffset, io.SeekStart))(c)
	user := []byte(`"username":"system:serviceaccount:` + op.Namespace + `:davit"`)
	var requests []Request
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var request Request
		// The last line may be half written.
		if bytes.Contains(lines.Bytes(), user) && json.Unmarshal(lines.Bytes(), &request) == nil {
			requests = append(requests, request)
		}
	}
	fatalIf(c, lines.Err())
	return requests
}
