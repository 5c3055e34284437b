package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const (
	// olderVariable annotates a flag with one more variable that sets it.
	olderVariable = "variable"
	// setBy annotates a flag with the variable that has set it.
	setBy = "set-by"
)

// applyEnvironment gives each flag that was not typed the value of its variable.
func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		own := "PINNER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		for _, variable := range append([]string{own}, flag.Annotations[olderVariable]...) {
			value := setting(variable)
			if flag.Changed || value == "" {
				continue
			}
			if err := errors.Join(flags.Set(flag.Name, value), flags.SetAnnotation(flag.Name, setBy, []string{variable})); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}

// setting is the value of a variable, unless the kubelet has made it up: it sets
// PINNER_PORT=tcp://… beside a Service named pinner.
func setting(variable string) string {
	if value := strings.TrimSpace(os.Getenv(variable)); !strings.HasPrefix(value, "tcp://") {
		return value
	}
	return ""
}

// typed reports whether a flag was on the command line.
func typed(flag *pflag.Flag) bool { return flag.Changed && flag.Annotations[setBy] == nil }

// origin names the variable or the flag that gave a flag its value.
func origin(flag *pflag.Flag) string {
	if variables := flag.Annotations[setBy]; variables != nil {
		return variables[0]
	}
	return "--" + flag.Name
}
