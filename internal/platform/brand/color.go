package brand

import (
	"encoding/hex"
	"math"
	"strings"
)

// color is red, green and blue.
type color [3]byte

// The backgrounds in static/tokens.css on which the accent is hardest to read.
var lightBackground, darkBackground = color{0xf2, 0xf4, 0xf7}, color{0x1d, 0x22, 0x2b}

func parseColor(typed string) (color, bool) {
	digits := strings.TrimPrefix(typed, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) != 3 {
		return color{}, false
	}
	return color(raw), true
}

func (c color) String() string { return "#" + hex.EncodeToString(c[:]) }

// legibleOn darkens or lightens the colour just enough for WCAG's 4.5 to 1.
func (c color) legibleOn(background color) color {
	goal := 0.0
	if background.luminance() < 0.5 {
		goal = 255
	}
	mixed := c
	for share := 0.02; contrast(mixed, background) < 4.5; share += 0.02 {
		for i, channel := range c {
			mixed[i] = byte(float64(channel) + (goal-float64(channel))*share)
		}
	}
	return mixed
}

func contrast(a, b color) float64 {
	return (max(a.luminance(), b.luminance()) + 0.05) / (min(a.luminance(), b.luminance()) + 0.05)
}

func (c color) luminance() (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if v := float64(c[i]) / 255; v <= 0.04045 {
			sum += weight * v / 12.92
		} else {
			sum += weight * math.Pow((v+0.055)/1.055, 2.4)
		}
	}
	return sum
}
