// Command image writes Davit's container image from a folder of built programs,
// with -tools its tools image, or with -root a plain image from the tar file of a root folder.
package main

import (
	"flag"
	"log"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/davit/davit/hack/image"
)

func main() {
	log.SetFlags(0)
	arch := flag.String("arch", runtime.GOARCH, "the architecture that the programs were built for")
	tag := flag.String("tag", "davit:dev", "the image's name")
	file := flag.String("o", "davit-image.tar", "the archive to write")
	root := flag.Bool("root", false, "take the tar file of a root folder, and add nothing")
	postgres := flag.Bool("postgres", false, "take the tar file of a Debian root with PostgreSQL 15, and run that")
	static := flag.String("tools", "", "write the tools image, with the programs that hack/tool static put in this folder")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: image [-arch ARCH] [-tag NAME] [-o FILE] [-tools FOLDER] FOLDER | -root TAR | -postgres TAR")
	}
	assemble := image.Davit
	if *root {
		assemble = fromRoot
	}
	if *postgres {
		assemble = fromPostgres
	}
	if *static != "" {
		assemble = func(arch, programs string) (v1.Image, error) { return image.Tools(arch, programs, *static) }
	}
	img, err := assemble(*arch, flag.Arg(0))
	if err == nil {
		err = image.Save(img, *tag, *file)
	}
	if err != nil {
		log.Fatalf("write %s: %v", *file, err)
	}
}

func fromRoot(arch, file string) (v1.Image, error) {
	layer, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return image.New(arch, v1.Config{Env: []string{image.PathVariable}}, layer)
}

func fromPostgres(arch, file string) (v1.Image, error) {
	root, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return image.Postgres(arch, root, image.DebianPostgres)
}
