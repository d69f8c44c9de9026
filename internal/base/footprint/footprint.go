// Package footprint estimates how much memory an object takes, to hold a team to its share.
package footprint

import (
	"bytes"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
)

// valueBytes is about what a value takes besides its text. Without it, a list of empty maps would look small.
const valueBytes = 48

// Of estimates the memory of an object.
func Of(object runtime.Object) int {
	encoded, _ := json.Marshal(object) // It came from JSON.
	return OfJSON(encoded)
}

// OfJSON estimates the memory that JSON takes once it is decoded.
func OfJSON(encoded []byte) int {
	values := bytes.Count(encoded, []byte(",")) + bytes.Count(encoded, []byte("{")) + bytes.Count(encoded, []byte("["))
	return len(encoded) + valueBytes*values
}
