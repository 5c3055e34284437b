package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/registry/credentials/cloud"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/logqueue"
)

type serveFlags struct {
	service.Options
	policy                *policyFlags
	kubeconfig, decisions string
	debug                 bool
	logFormat             *formatFlag
	shutdownDelay         time.Duration
}

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the admission webhooks and the resolve API",
		Example: "  pinner serve --allow docker.io/library,ghcr.io/acme --cert tls.crt --key tls.key",
		Args:    noArgs,
	}
	f := serveFlags{policy: addPolicyFlags(cmd), logFormat: newFormatFlag(textFormat, jsonFormat)}
	flags := cmd.Flags()
	flags.StringVar(&f.Listen, "listen", ":8443", "`address` of the admission routes and the resolve API")
	flags.StringVar(&f.APIListen, "api-listen", "", "move the resolve API to this `address`")
	flags.StringVar(&f.OpsListen, "ops-listen", ":9090", "`address` of /metrics, /healthz and /readyz, in plain HTTP; empty for none")
	flags.StringVarP(&f.Cert, "cert", "c", "", "serving certificate `file`")
	flags.StringVarP(&f.Key, "key", "k", "", "`file` with the key of --cert")
	flags.StringVar(&f.Managed.Secret, "cert-secret", "", "make and rotate the serving certificate, in the Secret `namespace/name`")
	flags.StringSliceVar(&f.Managed.Names, "cert-names", nil, "DNS `names` and IP addresses for --cert-secret")
	flags.StringVar(&f.CABundle, "ca-bundle", "", "`file` with the CAs of --cert, to write in --mutating-config and --validating-config")
	flags.StringVar(&f.Managed.Mutating, "mutating-config", "", "`name` of the MutatingWebhookConfiguration to write the CA in")
	flags.StringVar(&f.Managed.Validating, "validating-config", "", "`name` of the ValidatingWebhookConfiguration, likewise")
	flags.StringVar(&f.ClientCA, "client-ca", "", "admission routes need a client certificate from a CA in this `file`")
	flags.StringVar(&f.APITokenFile, "api-token-file", "", "/v1 needs a bearer token from this `file`, and then uses pinner's own logins")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "`file` for cluster access (default: the pod's service account)")
	flags.StringVar(&f.Namespace, "namespace", "", "pinner's own `namespace`, which keeps the leader's Lease and the evidence of signatures")
	flags.StringVar(&f.ExpectedMutating, "expect-mutating", "", "`name` of the MutatingWebhookConfiguration whose loss to report (default: --mutating-config)")
	flags.StringVar(&f.ExpectedValidating, "expect-validating", "", "`name` of the ValidatingWebhookConfiguration, likewise")
	flags.StringVar(&f.ConfigMap, "config-map", "", "`name` of the ConfigMap in --namespace that --config is mounted from; its changes then apply at once")
	flags.BoolVar(&f.PullSecrets, "pull-secrets", true, "read pods' pull secrets")
	flags.StringSliceVar(&f.Exempt, "exempt", []string{"kube-system"}, "`namespaces` that the webhooks skip; only their pods may call the admission routes")
	flags.BoolVar(&f.AnyCaller, "any-caller", false, "let every pod call the admission routes")
	flags.DurationVar(&f.CallerWait, "caller-wait", 3*time.Second, "how long a new caller waits if it may be a pod that its node has not reported yet")
	flags.StringVar(&f.decisions, "decisions", "-", "append records to this `file`; - is standard output")
	flags.DurationVar(&f.shutdownDelay, "shutdown-delay", 5*time.Second, "after SIGTERM, keep serving for this long, until Services have let go")
	flags.BoolVar(&f.Profiles, "pprof", false, "serve /debug/pprof/profile, heap and goroutine on --ops-listen")
	flags.Var(f.logFormat, "log-format", "text or json")
	flags.BoolVar(&f.debug, "debug", false, "log each request that is turned away")
	addBouncerFlags(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) }
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) (err error) {
	f.startLogging(cmd)
	f.Config = f.policy.config
	f.TUF = f.policy.tuf
	f.DockerConfig = credentials.DockerConfigPath()
	f.Decisions = cmd.OutOrStdout()
	f.Clouds = cloud.All()
	signal.Ignore(syscall.SIGPIPE) // a log collector that dies must not take admission with it
	if f.Allow, err = allowList(cmd.Flags(), f.policy); err != nil {
		return err
	}
	if f.Listen, err = listenAddress(cmd.Flags(), f.Log); err != nil {
		return err
	}
	if f.Cluster, err = kube.Connect(f.kubeconfig); err != nil && !errors.Is(err, kube.ErrNoCluster) {
		return err
	}
	if f.decisions != "-" && f.decisions != "" {
		file, openErr := os.OpenFile(f.decisions, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if openErr != nil {
			return fmt.Errorf("--decisions: %w", openErr)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		f.Decisions = file
	}
	if !f.Profiles {
		runtime.MemProfileRate = 0 // nobody can read the samples
	}
	ctx := cmd.Context()
	running, err := service.Start(ctx, f.Options)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(100, running.IsStarting)
	}
	select {
	case err = <-running.Failed():
	case <-ctx.Done():
		f.Log.Info("shutting down")
		if running.Drain(); errors.Is(context.Cause(ctx), errTerminated) {
			time.Sleep(f.shutdownDelay)
		}
	}
	return errors.Join(err, running.Stop(ctx))
}

// startLogging puts a queue before standard error, for libraries too. run empties it.
func (f *serveFlags) startLogging(cmd *cobra.Command) {
	queue := logqueue.New(cmd.ErrOrStderr())
	cmd.Root().SetErr(queue)
	var options slog.HandlerOptions
	if f.debug {
		options.Level = slog.LevelDebug
	}
	f.Log = slog.New(slog.NewTextHandler(queue, &options))
	if f.logFormat.format == jsonFormat {
		f.Log = slog.New(slog.NewJSONHandler(queue, &options))
	}
	f.DroppedLogLines = queue.Dropped
	klog.SetSlogLogger(f.Log)
	slog.SetDefault(f.Log) // net/http's client uses the log package
}
