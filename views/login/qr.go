package login

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// qrMargin is the light border that a scanner needs, in modules.
const qrMargin = 4

// qrCode is the viewBox and the path of an SVG. ok is false for a text too long to encode.
func qrCode(text string) (viewBox, path string, ok bool) {
	code, err := qr.Encode(text, qr.M, qr.Auto)
	if err != nil {
		return "", "", false
	}
	size := code.Bounds().Dx()
	var dark strings.Builder
	for y := range size {
		for x := range size {
			if code.At(x, y) == color.Black {
				fmt.Fprintf(&dark, "M%d %dh1v1h-1z", x+qrMargin, y+qrMargin)
			}
		}
	}
	return fmt.Sprintf("0 0 %[1]d %[1]d", size+2*qrMargin), dark.String(), true
}
