package kando

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"regexp"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/location"
)

// serveCommand is for the function CopySnapshots. restic takes one set of credentials for each kind of store,
// so it cannot copy between two buckets by itself. kando shows it the source through restic's REST protocol.
func serveCommand(at *place) *cobra.Command {
	return &cobra.Command{
		Use:    "serve --path FOLDER -- COMMAND...",
		Short:  "Run a command with a repository of the source, read-only, as RESTIC_FROM_REPOSITORY",
		Hidden: true, Args: cobra.MinimumNArgs(1),
		RunE: at.serve,
	}
}

func (p *place) serve(cmd *cobra.Command, args []string) error {
	store, _, err := p.openSource(cmd)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// Others in the pod's network do not know this path.
	root := "/" + rand.Text() + "/"
	repository := &restRepository{store: store, folder: p.path}
	server := &http.Server{Handler: http.StripPrefix(root, repository), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	command := exec.CommandContext(cmd.Context(), args[0], args[1:]...)
	command.Env = append(os.Environ(), "RESTIC_FROM_REPOSITORY=rest:http://"+listener.Addr().String()+root)
	command.Stdout, command.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	// On this signal restic removes its lock.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	if err := command.Run(); err != nil {
		return errors.Join(&commandError{args[0], err}, repository.failure())
	}
	return nil
}

// restRepository answers the requests of a restic that only reads.
type restRepository struct {
	store  location.Store
	folder string

	mu sync.Mutex
	// last is the store's latest refusal, of which restic tells only the status.
	last error
}

func (r *restRepository) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

var restPath = regexp.MustCompile(`^(?:config|(data|index|keys|locks|snapshots)/([0-9a-f]{64})?)$`)

func (r *restRepository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	match := restPath.FindStringSubmatch(request.URL.Path)
	if match == nil || (request.Method != http.MethodGet && request.Method != http.MethodHead) {
		http.Error(w, "the repository is read-only", http.StatusForbidden)
		return
	}
	var err error
	switch kind, id := match[1], match[2]; {
	case kind != "" && id == "":
		err = r.list(request.Context(), w, kind)
	case kind == "data":
		err = r.file(w, request, path.Join(r.folder, kind, id[:2], id))
	default:
		err = r.file(w, request, path.Join(r.folder, match[0]))
	}
	if err == nil || request.Context().Err() != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = err
	// The store has been tried again already, and restic does not repeat a request that gets one of these.
	if errors.Is(err, location.ErrNotFound) {
		w.WriteHeader(http.StatusNotFound)
	} else {
		w.WriteHeader(http.StatusForbidden)
	}
}

func (r *restRepository) list(ctx context.Context, w http.ResponseWriter, kind string) error {
	type file struct {
		Name string `json:"name"`
		Size int64  `json:"size"`
	}
	files := []file{}
	for entry, err := range r.store.List(ctx, path.Join(r.folder, kind)) {
		if err != nil {
			return err
		}
		// Some tools mark a folder with an empty object.
		if entry.Size > 0 {
			files = append(files, file{path.Base(entry.Path), entry.Size})
		}
	}
	w.Header().Set("Content-Type", "application/vnd.x.restic.rest.v2")
	return json.NewEncoder(w).Encode(files)
}

func (r *restRepository) file(w http.ResponseWriter, request *http.Request, name string) error {
	object, err := r.store.Get(request.Context(), name)
	if err != nil {
		return err
	}
	defer object.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, &forwardSeeker{object: object})
	return nil
}

// forwardSeeker lets http.ServeContent take a range of an object, by skipping what comes before it.
// A pack has about 16 MiB, and restic asks for all that it needs of one at once.
type forwardSeeker struct {
	object       *location.Object
	read, wanted int64
}

func (s *forwardSeeker) Seek(offset int64, whence int) (int64, error) {
	s.wanted = offset + map[int]int64{io.SeekCurrent: s.wanted, io.SeekEnd: s.object.Size}[whence]
	return s.wanted, nil
}

func (s *forwardSeeker) Read(to []byte) (int, error) {
	if s.wanted < s.read {
		return 0, errors.New("a range that goes back is not served")
	}
	if _, err := io.CopyN(io.Discard, s.object, s.wanted-s.read); err != nil {
		return 0, err
	}
	n, err := s.object.Read(to)
	s.wanted += int64(n)
	s.read = s.wanted
	return n, err
}
