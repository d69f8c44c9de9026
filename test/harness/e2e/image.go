package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"gopkg.in/check.v1"

	"github.com/davit/davit/hack/image"
)

// Busybox is an image that every node has.
const Busybox = "lab/busybox:1"

// ImageSpec describes an image for a test.
type ImageSpec struct {
	// Name is the public name that the image stands in for. Unset, the name
	// derives from the content.
	Name string
	// Repository starts a name that derives from the content. Unset, it is lab/test.
	Repository string
	// Root is a tar file from BusyboxRoot or DebianRoot. Unset, the root is empty.
	Root string
	// Programs are main packages, such as "./cmd/kando", to put into /usr/local/bin.
	Programs []string
	// Files maps absolute paths to their content. All can be executed.
	Files           map[string]string
	Entrypoint, Cmd []string
	// Env is added to a usual PATH.
	Env  []string
	User string
}

// BusyboxRoot returns the tar file of a root that holds only busybox.
func BusyboxRoot(c *check.C) string { return strings.TrimSpace(must(output(script("busybox")))(c)) }

// DebianRoot returns the tar file of a minimal Debian, which has bash and dash,
// with the given packages. Making it takes a minute the first time.
func DebianRoot(c *check.C, packages ...string) string {
	return Tool(c, append([]string{"debian"}, packages...)...)
}

// ServersRoot returns a Debian root with MariaDB, Redis and restic 0.14. Tests share it, as it takes minutes to make.
func ServersRoot(c *check.C) string {
	return DebianRoot(c, "mariadb-server-core", "mariadb-client", "mariadb-server", "redis-server", "restic")
}

// WithFolders returns a copy of a root's tar file that has folders of this machine too, at the same paths.
func WithFolders(c *check.C, root string, folders ...string) string {
	both := filepath.Join(c.MkDir(), "root.tar")
	must(output(exec.Command("cp", root, both)))(c)
	add := func(args ...string) {
		common := []string{"--append", "--file", both, "--mode=a+rX", "--directory=/"}
		must(output(exec.Command("tar", append(common, args...)...)))(c)
	}
	var contents, parents []string
	for _, folder := range folders {
		contents = append(contents, "."+folder)
		for parent := filepath.Dir(folder); parent != "/"; parent = filepath.Dir(parent) {
			parents = append(parents, "."+parent)
		}
	}
	// The way to a folder may lead through a home that others cannot enter.
	add(append([]string{"--no-recursion"}, parents...)...)
	add(append([]string{"--exclude=include", "--exclude=*.a", "--exclude=*.map"}, contents...)...)
	return both
}

var built sync.Map

// Build builds a main package of the checkout for the nodes, and returns the program's path.
func Build(c *check.C, pkg string) string {
	folder := Path(".cache/e2e")
	program := filepath.Join(folder, filepath.Base(pkg))
	if _, done := built.Load(pkg); done {
		return program
	}
	fatalIf(c, os.MkdirAll(folder, 0o755))
	defer must(lockFile(program+".lock", syscall.LOCK_EX))(c).Close()
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program, pkg)
	cmd.Dir = checkout()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	must(output(cmd))(c)
	built.Store(pkg, true)
	return program
}

// Image puts an image on every node, and returns its name.
func (k *Cluster) Image(c *check.C, spec ImageSpec) string {
	var layers [][]byte
	if spec.Root != "" {
		layers = append(layers, must(os.ReadFile(spec.Root))(c))
	}
	files := map[string]image.File{}
	for path, text := range spec.Files {
		files[path] = image.File{Mode: 0o755, Data: []byte(text)}
	}
	for _, pkg := range spec.Programs {
		files["/usr/local/bin/"+filepath.Base(pkg)] = image.File{Mode: 0o755, Data: must(os.ReadFile(Build(c, pkg)))(c)}
	}
	if len(files) > 0 {
		layers = append(layers, must(image.Layer(files))(c))
	}
	config := v1.Config{Entrypoint: spec.Entrypoint, Cmd: spec.Cmd, User: spec.User, Env: append([]string{image.PathVariable}, spec.Env...)}
	img := must(image.New(runtime.GOARCH, config, layers...))(c)
	if spec.Name == "" {
		return k.LoadByContent(c, cmp.Or(spec.Repository, "lab/test"), img)
	}
	k.load(c, spec.Name, img)
	return spec.Name
}

var davitImage struct {
	sync.Mutex
	name string
}

// DavitImage builds the product's image from the checkout, puts it on every node,
// and returns its name.
func (k *Cluster) DavitImage(c *check.C) string {
	davitImage.Lock()
	defer davitImage.Unlock()
	if davitImage.name == "" {
		Build(c, "./cmd/kando")
		programs := filepath.Dir(Build(c, "./cmd/davit"))
		davitImage.name = k.LoadByContent(c, "davit", must(image.Davit(runtime.GOARCH, programs))(c))
	}
	return davitImage.name
}

// needBusybox imports Busybox into a cluster that did not start with it.
func (k *Cluster) needBusybox(c *check.C) {
	if script("has", Busybox).Run() != nil {
		k.Image(c, ImageSpec{Name: Busybox, Root: BusyboxRoot(c), Cmd: []string{"sh"}})
	}
}

// LoadByContent names an image so that checkouts which share a cluster do not collide.
func (k *Cluster) LoadByContent(c *check.C, repository string, img v1.Image) string {
	name := repository + ":sha-" + must(img.ConfigName())(c).Hex[:16]
	if script("has", name).Run() != nil {
		k.load(c, name, img)
	}
	return name
}

func (k *Cluster) load(c *check.C, name string, img v1.Image) {
	defer must(lockFile(filepath.Join(k.folder, "import.lock"), syscall.LOCK_EX))(c).Close()
	archive := filepath.Join(k.folder, "import.tar")
	defer os.Remove(archive)
	fatalIf(c, image.Save(img, name, archive))
	must(output(script("load", archive)))(c)
}
