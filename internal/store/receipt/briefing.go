package receipt

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	briefingVersion = 1
	// briefingPrefix and a number from 0 name the variables that hold a Briefing: JSON, in gzip, in base64.
	briefingPrefix = "KANDO_BRIEFING_"
	// pieceSize keeps each variable below Linux's limit of 128 KiB.
	pieceSize = 96 << 10
	// maxBriefing is the most JSON that is read. It is more than a Kubernetes object can hold.
	maxBriefing = 8 << 20
)

// Briefing is what an action knows of the backup whose artifacts it was given.
type Briefing struct {
	// Objects are what the backup stored.
	Objects []Object `json:"objects,omitempty"`
	// Fenced says that only what is at or below a key of Deletable may be deleted. That holds
	// for the buckets of Objects, or for every bucket if there are none.
	Fenced    bool     `json:"fenced,omitempty"`
	Deletable []string `json:"deletable,omitempty"`
	// Plain says that the backup was made without a key, so that its objects need not be encrypted.
	Plain bool `json:"plain,omitempty"`
	// Protected is the bucket of the action's Profile, if that encrypts or locks.
	Protected string `json:"protected,omitempty"`
}

type versionedBriefing struct {
	Version int `json:"version"`
	Briefing
}

// Find returns the receipt of an object. The endpoint plays no part, as one store can have several.
func (b Briefing) Find(bucket, key string) (Object, bool) {
	for _, object := range slices.Backward(b.Objects) {
		if object.Bucket == bucket && object.Key == key {
			return object, true
		}
	}
	return Object{}, false
}

// Within returns the receipts of the objects at or below a key.
func (b Briefing) Within(bucket, key string) []Object {
	return slices.DeleteFunc(slices.Clone(b.Objects), func(object Object) bool {
		return object.Bucket != bucket || !IsAtOrBelow(object.Key, key)
	})
}

// Variables returns the environment that carries the Briefing. An empty one needs none.
func (b Briefing) Variables() map[string]string {
	variables := map[string]string{}
	if len(b.Objects) == 0 && !b.Fenced && !b.Plain && b.Protected == "" {
		return variables
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	// Neither can fail with these types and a buffer.
	_ = json.NewEncoder(packer).Encode(versionedBriefing{briefingVersion, b})
	_ = packer.Close()
	for piece := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), pieceSize) {
		variables[briefingPrefix+strconv.Itoa(len(variables))] = string(piece)
	}
	return variables
}

// ReadBriefing undoes Variables. A damaged Briefing is an error, since its checks must not lapse.
func ReadBriefing(getenv func(string) string) (Briefing, error) {
	var text strings.Builder
	for i := 0; getenv(briefingPrefix+strconv.Itoa(i)) != ""; i++ {
		text.WriteString(getenv(briefingPrefix + strconv.Itoa(i)))
	}
	if text.Len() == 0 {
		return Briefing{}, nil
	}
	read, err := unpack(text.String())
	if err != nil {
		return Briefing{}, fmt.Errorf("the variables %s* are damaged: %w; leave them as Davit set them",
			briefingPrefix, err)
	}
	if read.Version != briefingVersion {
		return Briefing{}, fmt.Errorf("this kando cannot read the operator's receipts, which have the format %d; "+
			"use the kando of the operator's release", read.Version)
	}
	return read.Briefing, nil
}

func unpack(text string) (versionedBriefing, error) {
	var read versionedBriefing
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return read, err
	}
	encoded, err := io.ReadAll(io.LimitReader(unpacker, maxBriefing))
	if err != nil {
		return read, err
	}
	err = json.Unmarshal(encoded, &read)
	return read, err
}

// The variables that give kando the store from which it copies a backup.
const (
	SourceProfileVariable = "KANDO_SOURCE_PROFILE"
	SourceKeyVariable     = "KANDO_SOURCE_KEY"
)
