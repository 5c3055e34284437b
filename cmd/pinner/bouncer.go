package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"pinner.dev/pinner/internal/image"
)

const (
	// bouncerAddress is where kube-image-bouncer listens if it is given no port.
	bouncerAddress = ":1323"
	whitelistFlag  = "registry-whitelist"
)

// bouncerVariables are kube-image-bouncer's variables, by the flag that each sets.
var bouncerVariables = map[string]string{
	"cert":        "BOUNCER_CERTIFICATE",
	"key":         "BOUNCER_KEY",
	"port":        "BOUNCER_PORT",
	whitelistFlag: "BOUNCER_REGISTRY_WHITELIST",
	"debug":       "BOUNCER_DEBUG",
}

// addBouncerFlags makes the flags of serve take kube-image-bouncer's settings.
// The two new ones are text, so that a variable that loses is never parsed.
func addBouncerFlags(flags *pflag.FlagSet) {
	flags.StringP("port", "p", "", "kube-image-bouncer's spelling of --listen :`port`")
	flags.String(whitelistFlag, "", "kube-image-bouncer's spelling of --allow `hosts`; makes "+bouncerAddress+" the default of --listen")
	for name, variable := range bouncerVariables {
		flags.Lookup(name).Annotations = map[string][]string{olderVariable: {variable}}
	}
}

// listenAddress decides between --listen, --port and the two defaults.
func listenAddress(flags *pflag.FlagSet, log *slog.Logger) (string, error) {
	listen, port := flags.Lookup("listen"), flags.Lookup("port")
	switch {
	case typed(listen) && typed(port):
		return "", errors.New("give --listen or --port, not both")
	case typed(port) || port.Changed && !listen.Changed:
		number, err := strconv.ParseUint(port.Value.String(), 10, 16)
		if err != nil {
			return "", fmt.Errorf("%s: %s is not a port number; for an address, use --listen", origin(port), image.Quote(port.Value.String()))
		}
		return fmt.Sprintf(":%d", number), nil
	case !listen.Changed && replacesBouncer(flags):
		log.Info("set up as kube-image-bouncer, so using its port; give --listen for another", "address", bouncerAddress)
		return bouncerAddress, nil
	}
	return listen.Value.String(), nil
}

// replacesBouncer looks only for spellings that are not also pinner's own.
func replacesBouncer(flags *pflag.FlagSet) bool {
	for _, variable := range bouncerVariables {
		if setting(variable) != "" {
			return true
		}
	}
	return flags.Changed(whitelistFlag)
}

// allowList joins --allow and --registry-whitelist. They are one setting, so if
// only one of them is typed, the other's variable does not count.
func allowList(flags *pflag.FlagSet, own *policyFlags) (image.Patterns, error) {
	allow, whitelist := flags.Lookup("allow"), flags.Lookup(whitelistFlag)
	var patterns, hosts image.Patterns
	var err error
	if typed(allow) || !typed(whitelist) {
		if patterns, err = own.patterns(); err != nil {
			return nil, err
		}
	}
	if typed(whitelist) || !typed(allow) {
		if hosts, err = image.ParsePatterns(whitelist.Value.String()); err != nil {
			return nil, fmt.Errorf("%s: %w", origin(whitelist), err)
		}
	}
	return slices.Concat(patterns, hosts), nil
}
