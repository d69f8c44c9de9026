package format_test

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/davit/davit/pkg/format"
)

func ExampleWriter() {
	var log bytes.Buffer
	w := format.NewWriter(&log, format.Options{Fields: map[string]string{"Pod": "db-0"}})
	_, _ = fmt.Fprint(w, "dump")
	_, _ = fmt.Fprint(w, "ing\r\ndone")
	_ = w.Close()

	for line := range bytes.Lines(log.Bytes()) {
		var entry struct{ Msg, Pod, Out string }
		_ = json.Unmarshal(line, &entry)
		fmt.Printf("%+v\n", entry)
	}
	// Output:
	// {Msg:action update Pod:db-0 Out:dumping}
	// {Msg:action update Pod:db-0 Out:done}
}
