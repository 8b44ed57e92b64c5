// Command buildimage writes Waybill's container image as a tar file for `docker load`,
// with no container engine and no registry. Its settings are the Dockerfile's.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var (
	binaryPath = flag.String("binary", "", "a static waybill for Linux")
	arch       = flag.String("arch", "amd64", "its GOARCH")
	bundlePath = flag.String("ca-bundle", "", "a PEM file of the authorities to trust (default: the public ones)")
	tagName    = flag.String("tag", "waybill:latest", "the image's name")
	outPath    = flag.String("out", "", "the file to write")
)

func main() {
	flag.Parse()
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, "buildimage:", err)
		os.Exit(1)
	}
}

func build() error {
	tag, err := name.NewTag(*tagName)
	if err != nil {
		return err
	}
	bundle, err := readRoots(*bundlePath)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(*binaryPath)
	if err != nil {
		return fmt.Errorf("reading the binary: %w", err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: *arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"waybill"}, Cmd: []string{"serve"}, WorkingDir: "/",
			Env: []string{"PATH=/usr/local/bin"}, ExposedPorts: map[string]struct{}{"8080/tcp": {}},
		},
	})
	if err != nil {
		return err
	}
	for _, entries := range [][]entry{baseEntries(bundle), binaryEntries(binary)} {
		layer, err := newLayer(entries)
		if err != nil {
			return err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return err
		}
	}
	return tarball.WriteToFile(*outPath, tag, image)
}
