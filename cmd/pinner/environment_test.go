package main

import (
	"strings"
	"testing"
)

func TestVariablesSetFlags(t *testing.T) {
	text, json := execute(t, "version"), execute(t, "version", "-o", "json")
	for _, c := range []struct {
		name, value, args string
		want              outcome
	}{
		{"variable", "json\n", "version", json},
		{"the flag wins", "json", "version -o text", text},
		{"empty", "", "version", text},
		{"a Service's address", "tcp://192.0.2.1:443", "version", text},
		{"wrong", "yaml", "version", refusal(`PINNER_OUTPUT: invalid argument "yaml" for "-o, --output" flag: use one of [text json]`)},
	} {
		t.Setenv("PINNER_OUTPUT", c.value)
		equal(t, c.name, execute(t, strings.Fields(c.args)...), c.want)
	}
}
