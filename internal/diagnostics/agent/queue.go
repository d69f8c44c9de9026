package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
)

const queueVersion = 1

// queue holds the run IDs that the agent has seen and not finished. It is kept in a
// file, which outlasts the container.
type queue struct {
	file string

	mu    sync.Mutex
	state struct {
		Version int `json:"version"`
		// Last is the content that was seen last.
		Last    string   `json:"last"`
		Pending []string `json:"pending"`
	}
}

// loadQueue returns an empty queue along with an error.
func loadQueue(file string) (*queue, error) {
	q := &queue{file: file}
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return q, nil
	}
	if err != nil || json.Unmarshal(content, &q.state) != nil || q.state.Version != queueVersion {
		return &queue{file: file}, errors.Join(err, fmt.Errorf("%s is no queue of format %d", file, queueVersion))
	}
	return q, nil
}

// change takes effect in memory even if it cannot be saved, as on a node whose disk is full.
func (q *queue) change(edit func()) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	q.state.Version = queueVersion
	content, _ := json.Marshal(q.state) // Strings always encode.
	if err := os.WriteFile(q.file+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(q.file+".new", q.file)
}

func (q *queue) see(id string) error {
	return q.change(func() {
		if id != "" && id != q.state.Last && !slices.Contains(q.state.Pending, id) {
			q.state.Pending = append(q.state.Pending, id)
		}
		q.state.Last = id
	})
}

func (q *queue) finish(id string) error {
	return q.change(func() {
		q.state.Pending = slices.DeleteFunc(q.state.Pending, func(other string) bool { return other == id })
	})
}

func (q *queue) pending() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.state.Pending)
}
