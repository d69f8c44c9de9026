package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Entry is one line of the operator's log.
type Entry struct {
	Msg   string `json:"msg"`
	Level string `json:"level"`
	Error string `json:"error"`
	// Out is a line that an exec printed, and PodOut one that a task printed.
	Out                              string
	PodOut                           string `json:"Pod_Out"`
	ActionSet, Phase, Pod, Container string
	// Raw is the whole line. It is all that a line has which is not JSON.
	Raw string `json:"-"`
}

func scanEntries(log io.Reader, each func(Entry)) {
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		entry := Entry{Raw: lines.Text()}
		_ = json.Unmarshal(lines.Bytes(), &entry) // Raw is enough for a panic's trace.
		each(entry)
	}
}

// Log returns what the operator's current containers have logged. The kubelet
// keeps only the last 10 MiB or less.
func (op *Operator) Log(c *check.C) []Entry {
	var entries []Entry
	for _, pod := range op.Pods(c) {
		entries = append(entries, op.PodLog(c, pod.Name)...)
	}
	return entries
}

// PodLog is Log for one replica.
func (op *Operator) PodLog(c *check.C, pod string) []Entry {
	stream := must(op.Clientset.CoreV1().Pods(op.Namespace).GetLogs(pod, &corev1.PodLogOptions{}).Stream(ctx))(c)
	defer stream.Close()
	var entries []Entry
	scanEntries(stream, func(entry Entry) { entries = append(entries, entry) })
	return entries
}

// logTail returns the last lines that mention a word, for the report of a failure.
func (op *Operator) logTail(word string) string {
	const lines = 25
	op = cmp.Or(op.serving, op)
	var report strings.Builder
	pods, _ := op.allPods()
	for _, pod := range pods {
		for _, previous := range []bool{true, false} {
			options := &corev1.PodLogOptions{Previous: previous, TailLines: ptr.To[int64](2000)}
			stream, err := op.Clientset.CoreV1().Pods(op.Namespace).GetLogs(pod.Name, options).Stream(ctx)
			if err != nil {
				continue
			}
			var found []string
			scanEntries(stream, func(entry Entry) {
				if strings.Contains(entry.Raw, word) || (entry.ActionSet == "" && entry.Level != "info") {
					found = append(found, fmt.Sprintf("%.700s\n", entry.Raw))
				}
			})
			stream.Close()
			fmt.Fprintf(&report, "log of %s (previous container: %t):\n%s", pod.Name, previous, strings.Join(found[max(0, len(found)-lines):], ""))
		}
	}
	return report.String()
}

// Follower collects the log of one container of the operator as it is written.
type Follower struct {
	stop    context.CancelFunc
	mutex   sync.Mutex
	entries []Entry
}

// FollowLog follows the leader's log from its start, until Close or the container's end.
func (op *Operator) FollowLog(c *check.C) *Follower {
	request := op.Clientset.CoreV1().Pods(op.Namespace).GetLogs(op.Leader(c).Name, &corev1.PodLogOptions{Follow: true})
	following, stop := context.WithCancel(ctx)
	follower := &Follower{stop: stop}
	stream := must(request.Stream(following))(c)
	go func() {
		defer stream.Close()
		scanEntries(stream, func(entry Entry) {
			follower.mutex.Lock()
			defer follower.mutex.Unlock()
			follower.entries = append(follower.entries, entry)
		})
	}()
	return follower
}

// Entries returns what has arrived so far.
func (f *Follower) Entries() []Entry {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.entries[:len(f.entries):len(f.entries)]
}

// Await returns the first entry that matches, once it has arrived.
func (f *Follower) Await(c *check.C, what string, matches func(Entry) bool) Entry {
	next := 0
	Eventually(c, what+" in the operator's log", func() error {
		for entries := f.Entries(); next < len(entries); next++ {
			if matches(entries[next]) {
				return nil
			}
		}
		return fmt.Errorf("none of its %d entries matches", next)
	})
	return f.Entries()[next]
}

// Close stops following.
func (f *Follower) Close() { f.stop() }
