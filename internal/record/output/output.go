// Package output has the text helpers that the commands share.
package output

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// JSON writes a value with indentation and sorted map keys.
func JSON[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = w.Write(append(data, '\n'))
	}
	return err
}

// Printable escapes what a terminal would obey, and keeps line breaks.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Count is "1 image" or "2 images".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Join is strings.Join for whatever prints as text.
func Join[T any](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, separator)
}

var longDigest = regexp.MustCompile(`(sha(?:256|512):[0-9a-f]{12})[0-9a-f]{52,}`)

// ShortDigests cuts each digest in a text to 12 hex digits.
func ShortDigests(text string) string { return longDigest.ReplaceAllString(text, "$1") }

// Shorten cuts a text to a number of bytes, and says how many are missing.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}
