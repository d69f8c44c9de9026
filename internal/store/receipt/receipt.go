// Package receipt is what kando and the operator tell each other of stored objects. The operator sends a
// [Briefing] in the environment, and kando answers each change of a store with a [Message] on stderr.
// It imports nothing of Kubernetes, because kando links it.
package receipt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/davit/davit/internal/store/location"
)

const (
	// Marker may stand anywhere in a line. The token and one JSON object follow it.
	Marker = "###Phase-receipt###: "
	// TokenVariable asks kando for messages. They must repeat its value, so that data which
	// a command happens to print cannot pass for one.
	TokenVariable = "KANDO_RECEIPTS"

	// maxText is far more than a key, an endpoint and a version take together.
	maxText = 8 << 10
)

// Object is a stored object, or with Deleted a key and all below it.
// The fields mean what those of the API's Receipt do.
type Object struct {
	Endpoint string `json:"endpoint,omitempty"`
	Bucket   string `json:"bucket"`
	Key      string `json:"key"`
	Size     int64  `json:"size,omitempty"`
	SHA256   string `json:"sha256,omitempty"`
	Version  string `json:"version,omitempty"`
	Created  bool   `json:"created,omitempty"`
	Deleted  bool   `json:"deleted,omitempty"`
	location.Stored
}

// At names a key of a store. The store has been opened, so its endpoint holds no login.
func At(where location.Location, key string) Object {
	return Object{Endpoint: strings.TrimSpace(where.Endpoint), Bucket: where.Bucket, Key: key}
}

// Fault is why kando failed. Its values are reasons of the API.
type Fault string

// The faults that have a reason of their own.
const (
	Damaged   Fault = "BackupDamaged"
	Missing   Fault = "BackupMissing"
	Protected Fault = "BackupProtected"
	WrongKey  Fault = "WrongKey"
)

// Error is a failure that has a Fault.
type Error struct {
	Fault Fault
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an error with this fault.
func (f Fault) Errorf(format string, args ...any) error {
	return &Error{f, fmt.Errorf(format, args...)}
}

// Message has one of its fields.
type Message struct {
	Object *Object `json:"object,omitempty"`
	Fault  Fault   `json:"fault,omitempty"`
}

// Print writes a message's line, in one call of w.Write.
func Print(w io.Writer, token string, message Message) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s %s\n", Marker, token, encoded)
	return err
}

// Cut divides a line at a marker that has the token.
func Cut(line []byte, token string) (before, payload []byte, found bool) {
	if token == "" {
		return line, nil, false
	}
	return bytes.Cut(line, []byte(Marker+token+" "))
}

// Parse reads what follows a marker. It ignores text after the JSON, which a script's filter may add.
func Parse(payload []byte) (Message, error) {
	var message Message
	if json.NewDecoder(bytes.NewReader(payload)).Decode(&message) != nil {
		return Message{}, errors.New("it is not the JSON of a receipt")
	}
	if message.Object != nil {
		return message, message.Object.validate()
	}
	switch message.Fault {
	case Damaged, Missing, Protected, WrongKey:
		return message, nil
	}
	return Message{}, errors.New("it has neither an object nor a known fault")
}

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (o *Object) validate() error {
	switch {
	case o.Bucket == "" || o.Key == "":
		return errors.New("it names no object")
	case len(o.Endpoint)+len(o.Bucket)+len(o.Key)+len(o.SHA256)+len(o.Version)+len(o.VersionID)+
		len(o.Recipient) > maxText:
		return errors.New("it is too long")
	case strings.ContainsAny(o.Endpoint, "@?"):
		return errors.New("its endpoint has a login or a query")
	case !o.Deleted && (o.Size < 0 || !sha256Pattern.MatchString(o.SHA256)):
		return errors.New("it has no size or no checksum")
	}
	return nil
}

// IsAtOrBelow reports whether key is the folder itself, or lies in it.
func IsAtOrBelow(key, folder string) bool {
	rest, found := strings.CutPrefix(key, folder)
	return found && (rest == "" || rest[0] == '/')
}
