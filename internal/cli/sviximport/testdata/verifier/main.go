// This verifies a request, which is on its standard input as it was on the wire, with Svix's library for Go.
package main

import (
	"bufio"
	"io"
	"log"
	"net/http"
	"os"

	svix "github.com/svix/svix-webhooks/go"
)

func main() {
	webhook, err := svix.NewWebhook(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	request, err := http.ReadRequest(bufio.NewReader(os.Stdin))
	if err != nil {
		log.Fatal(err)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		log.Fatal(err)
	}
	if err := webhook.Verify(body, request.Header); err != nil {
		log.Fatal(err)
	}
}
