// Command typecheck checks packages and their dependencies from source, for the platform that
// GOOS and GOARCH name. It takes seconds, where a cross-build with a cold cache takes minutes.
package main

import (
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax}, os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 {
		os.Exit(1)
	}
}
