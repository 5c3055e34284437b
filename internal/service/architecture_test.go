package service_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryFolder(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	folders, listErr := os.ReadDir("..")
	if err != nil || listErr != nil {
		t.Fatal(err, listErr)
	}
	var listed, present []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, strings.Split(row[1], "`, `")...)
	}
	for _, folder := range folders {
		present = append(present, folder.Name())
	}
	if slices.Sort(listed); !slices.Equal(listed, present) {
		t.Errorf("the manual has %v, and internal/ %v", listed, present)
	}
}
