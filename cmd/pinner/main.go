// Command pinner pins container image tags to digests: as an admission webhook,
// an HTTP API and a command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/service/logqueue"
)

// exitCode is an error whose cause has already been printed.
type exitCode int

const (
	exitFindings exitCode = 1
	exitFailure  exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// lastLinesTimeout is how long a stuck standard error can delay the exit.
const lastLinesTimeout = time.Second

var errTerminated = errors.New("terminated")

func main() {
	leaveHeadroom()
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if <-signals == syscall.SIGTERM {
			cancel(errTerminated)
		}
		cancel(nil)
		signal.Stop(signals) // a second one ends the process
	}()
	os.Exit(run(ctx, asPlugin(newRoot(), os.Args)))
}

func run(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	stderr, serving := root.ErrOrStderr().(*logqueue.Writer)
	if !serving {
		stderr = logqueue.New(root.ErrOrStderr())
	}
	code, printed := errors.AsType[exitCode](err)
	if err != nil && !printed {
		_, _ = fmt.Fprintln(stderr, "pinner:", output.Printable(err.Error()))
		code = exitFailure
	}
	if !serving { // a pager may take its time, until a signal comes
		select {
		case <-stderr.Written():
		case <-ctx.Done():
		}
	}
	select {
	case <-stderr.Written():
	case <-time.After(lastLinesTimeout):
	}
	return int(code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "pinner",
		Short: "Pin container image tags to digests",
		Long: `pinner resolves image tags to digests, pins Kubernetes pods to them, and rejects
latest and tags that do not resolve. It can also refuse a digest that is banned,
unsigned or not in a lock. Start with: pinner demo

Each flag has a variable: --api-token-file is PINNER_API_TOKEN_FILE.
Exit status: 0 clean, 1 a violation or finding, 2 could not run or look up.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version.Get().Version,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return errors.Join(refuseEmpty(cmd), applyEnvironment(cmd.Flags()))
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newDemo(), newServe(), newResolve(), newVerify(), newPin(), newCheck(), newLock(), newScan(), newImages(), newWhy(), newRefresh(), newKeep(),
		newBan(), newUnban(), newDoctor(), newHistory(), newPolicy(), newBackstop(), newCerts(), newVersion())
	return root
}

// refuseEmpty keeps an unset variable in a script from switching a safeguard off.
func refuseEmpty(cmd *cobra.Command) error {
	for _, name := range []string{"config", "lock", "server", "client-ca", "api-token-file"} {
		flag := cmd.Flag(name)
		if flag == nil || !flag.Changed {
			continue
		}
		if list, isList := flag.Value.(pflag.SliceValue); flag.Value.String() == "" || isList && slices.Contains(list.GetSlice(), "") {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s belongs to no flag (a switch takes its value after =); see %s --help", image.Quote(args[0]), cmd.CommandPath())
	}
	return nil
}
