package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// WatchContent calls changed with a file's content at the start and after each change,
// until ctx ends. A missing file is empty.
//
// The kubelet never writes a mounted file. It swaps the link ..data, through which the
// file's own link leads. So the folder is watched, and the content compared.
func WatchContent(ctx context.Context, file string, changed func(content string)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %s: %w; raise fs.inotify.max_user_instances on the node", file, err)
	}
	defer watcher.Close()
	if err := watcher.Add(filepath.Dir(file)); err != nil {
		return fmt.Errorf("watch %s: %w; mount the ConfigMap there, without subPath", filepath.Dir(file), err)
	}
	var last *string
	for {
		content, err := readValue(file)
		if err != nil {
			return err
		}
		if last == nil || content != *last {
			last = &content
			changed(content)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Events:
		case <-watcher.Errors: // Events were dropped, and reading makes up for that.
		}
	}
}

// readValue drops what editors and echo add around a value.
func readValue(file string) (string, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		// The kubelet may have removed the old data while the link to it was being followed.
		content, err = os.ReadFile(file)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), err
}
