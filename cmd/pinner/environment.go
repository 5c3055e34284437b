package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// olderVariable annotates a flag with one more variable that sets it.
const olderVariable = "variable"

// applyEnvironment gives each flag that was not typed the value of its variable.
func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		own := "PINNER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		for _, variable := range append([]string{own}, flag.Annotations[olderVariable]...) {
			value := strings.TrimSpace(os.Getenv(variable))
			// The kubelet sets PINNER_PORT=tcp://… beside a Service named pinner.
			if flag.Changed || value == "" || strings.HasPrefix(value, "tcp://") {
				continue
			}
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}
