package node

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The items that `davit agent read` prints.
const (
	// itemResolver is the node's resolv.conf, and itemPodResolver the pod's.
	itemResolver    = "resolver"
	itemPodResolver = "pod-resolver"
	itemKubelet     = "kubelet"
	itemIPTables    = "iptables"
	itemNFTables    = "nftables"
	// itemJournal takes a unit.
	itemJournal = "journal"
	// itemFile takes a path, the most bytes wanted, and the allowed roots.
	itemFile = "file"
)

// ExitAbsent is the exit code of `davit agent read` when the node has no such item.
const ExitAbsent = 127

// journalLines keeps journalctl from reading months of entries that the cap would drop.
const journalLines = "50000"

// Read prints an item, or returns fs.ErrNotExist. It changes the process's root and
// may replace the process, so it is all that its process does.
func Read(w io.Writer, item string, args []string) error {
	if item == itemPodResolver {
		return copyFile(w, "/etc/resolv.conf")
	}
	if err := enterNode(); err != nil {
		return fmt.Errorf("enter the node, which takes a privileged pod with hostPID: %v", err) //nolint:errorlint // A missing /proc is no absent item.
	}
	switch {
	case item == itemResolver:
		return copyResolvers(w)
	case item == itemKubelet:
		return printKubelets(w)
	case item == itemIPTables:
		return become("iptables-save", "--counters")
	case item == itemNFTables:
		return become("nft", "list", "ruleset")
	case item == itemJournal && len(args) == 1:
		return become("journalctl", "--unit="+args[0], "--lines="+journalLines, "--output=short-iso-precise", "--utc", "--quiet", "--no-pager")
	case item == itemFile && len(args) >= 2:
		limit, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil {
			return err
		}
		return copyLog(w, args[0], limit, args[2:])
	}
	return fmt.Errorf("there is no item %q with %d arguments; the pod's image may be of another release", item, len(args))
}

func copyFile(w io.Writer, path string) error {
	content, err := os.ReadFile(path)
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// copyResolvers adds systemd's upstream servers, as resolv.conf then names only its stub.
func copyResolvers(w io.Writer) error {
	const upstream = "/run/systemd/resolve/resolv.conf"
	if err := copyFile(w, "/etc/resolv.conf"); err != nil {
		return err
	}
	if content, err := os.ReadFile(upstream); err == nil {
		fmt.Fprintf(w, "\n# %s\n%s", upstream, content)
	}
	return nil
}

func printKubelets(w io.Writer) error {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is valid.
	found := false
	for _, file := range files {
		line, _ := os.ReadFile(file) // The process may have ended.
		words := bytes.Split(bytes.TrimRight(line, "\x00"), []byte{0})
		if filepath.Base(string(words[0])) == "kubelet" {
			found = true
			fmt.Fprintf(w, "%s\n", bytes.Join(words, []byte(" ")))
		}
	}
	if !found {
		return fmt.Errorf("no process is named kubelet: %w", fs.ErrNotExist)
	}
	return nil
}

// splitLogPath returns the root that a log file's path lies in, and the rest of the path.
func splitLogPath(path string, roots []string) (root, rest string, err error) {
	for _, root := range roots {
		if rest, err := filepath.Rel(root, path); err == nil && filepath.IsAbs(path) && filepath.IsLocal(rest) && rest != "." {
			return root, rest, nil
		}
	}
	return "", "", fmt.Errorf("%q is no file under the allowed roots (%s); correct the path, or allow its folder", path, strings.Join(roots, ", "))
}

// keyMargin is read before the wanted end of a log, so that redaction sees the start
// of a private key that reaches into it.
const keyMargin = 1 << 20

func copyLog(w io.Writer, path string, limit int64, roots []string) error {
	file, err := openLog(path, roots)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, fmt.Errorf("%s is no regular file; list each log file by its own path", path))
	}
	start := max(0, info.Size()-limit-keyMargin)
	end := bufio.NewReader(io.NewSectionReader(file, start, info.Size()-start))
	// Half a line may hold a value without the name that gives it away.
	for cut := start > 0; cut; {
		_, err := end.ReadSlice('\n')
		cut = errors.Is(err, bufio.ErrBufferFull)
	}
	_, err = io.Copy(w, end)
	return err
}

// openLog follows links itself, because those in /var/log/containers are absolute, which
// os.Root refuses. os.Root then guards against a link that is swapped in meanwhile.
func openLog(path string, roots []string) (*os.File, error) {
	if _, _, err := splitLogPath(path, roots); err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	resolvedRoots := slices.Clone(roots)
	for i, root := range roots {
		if resolved, err := filepath.EvalSymlinks(root); err == nil {
			resolvedRoots[i] = resolved
		}
	}
	rootPath, rest, err := splitLogPath(target, resolvedRoots)
	if err != nil {
		return nil, fmt.Errorf("%s is a symbolic link that leads out of the allowed roots (%s)", path, strings.Join(roots, ", "))
	}
	root, err := os.OpenRoot(rootPath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Opening a FIFO would wait for a writer.
	return root.OpenFile(rest, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
