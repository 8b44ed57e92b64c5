package console_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// scene takes this package's own helpers as methods.
type scene struct{ site.Scene }

func newScene(t *testing.T) scene {
	t.Helper()
	return scene{site.NewScene(t)}
}

func newMailScene(t *testing.T, changes ...func(*config.Settings)) scene {
	t.Helper()
	return scene{site.NewMailScene(t, changes...)}
}
