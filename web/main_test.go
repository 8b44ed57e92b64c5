package web_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
