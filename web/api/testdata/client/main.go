// This program uses a client that a test generates beside it, in client.go.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	_ "github.com/oapi-codegen/runtime" // for the generated client
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client, err := NewClientWithResponses(os.Args[1], WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+os.Args[2])
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	published, err := client.PublishEventWithResponse(ctx, "acme", nil, EventRequest{Type: "invoice.paid", Payload: []int{1}})
	if err != nil || published.JSON202 == nil {
		log.Fatal(err, published)
	}
	for ; ; time.Sleep(20 * time.Millisecond) {
		got, err := client.GetDeliveryWithResponse(ctx, "acme", published.JSON202.Deliveries[0].Id)
		if err != nil || got.JSON200 == nil {
			log.Fatal(err, got)
		}
		if attempts := got.JSON200.Attempts; len(attempts) > 0 {
			fmt.Printf("status %v, %s\n", attempts[0].Status, *attempts[0].FailureKind)
			return
		}
	}
}
