package store_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

// These tests do without the rig. With it, export_test.go would have Go compile
// every package that imports store a second time.
func TestMain(m *testing.M) { testenv.Main(m) }
