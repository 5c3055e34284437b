package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/go-containerregistry/pkg/authn"
)

// ecrName insists on the shape of a region: with "s3" or "s3-us-west-2" in its
// place, the name is that of a bucket, which anybody can create.
var ecrName = regexp.MustCompile(`^[0-9]{12}\.dkr([.-])ecr(-fips)?\.([a-z]{2}(?:-gov)?-[a-z]+-[0-9]{1,2})\.(.+)$`)

// awsCodes are the only words of a response that an error may repeat.
var awsCodes = []string{
	"AccessDenied", "AccessDeniedException", "ExpiredToken", "ExpiredTokenException", "IDPCommunicationError",
	"IDPRejectedClaim", "InvalidClientTokenId", "InvalidIdentityToken", "InvalidSignatureException",
	"RegionDisabledException", "Throttling", "ThrottlingException", "UnrecognizedClientException",
}

type ecrHost struct {
	region          string
	fips, dualStack bool
}

func parseECRHost(host string) (ecrHost, bool) {
	parts := ecrName.FindStringSubmatch(host)
	if parts == nil {
		return ecrHost{}, false
	}
	h := ecrHost{region: parts[3], fips: parts[2] != "", dualStack: parts[1] == "-"}
	return h, parts[4] == h.domain()
}

func (h ecrHost) domain() string {
	switch china := strings.HasPrefix(h.region, "cn-"); {
	case china && h.dualStack:
		return "on.amazonwebservices.com.cn"
	case china:
		return "amazonaws.com.cn"
	case h.dualStack:
		return "on.aws"
	}
	return "amazonaws.com"
}

// configure picks the API endpoint that is of the same kind as the registry's.
func (h ecrHost) configure(o *ecr.Options) {
	o.Region = h.region
	if h.fips {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	if h.dualStack {
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
}

// amazon logs in to private ECR registries with the SDK's default credentials.
type amazon struct {
	// client is nil for the SDK's own, the only kind that AWS_CA_BUNDLE works with.
	client config.HTTPClient
}

func (*amazon) Serves(host string) bool {
	_, ok := parseECRHost(host)
	return ok
}

func (a *amazon) Login(ctx context.Context, host string) (authn.AuthConfig, time.Duration, error) {
	registry, ok := parseECRHost(host)
	if !ok {
		return authn.AuthConfig{}, 0, errForeignHost
	}
	// Pinner's own region comes first for STS, so that a pod's author does not
	// choose the partition that is shown the web identity token.
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(registry.region),
		config.WithHTTPClient(a.client),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = a.client }),
		config.WithLogger(logging.Nop{}),
		config.WithAPIOptions([]func(*middleware.Stack) error{endWith(ctx)}),
	)
	if err != nil {
		return authn.AuthConfig{}, 0, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		cause := cmp.Or(checkTokenFile("AWS_WEB_IDENTITY_TOKEN_FILE"), awsCause(ctx, err))
		return authn.AuthConfig{}, 0, fmt.Errorf("getting AWS credentials: %w", cause)
	}
	reply, err := ecr.NewFromConfig(cfg, registry.configure).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return authn.AuthConfig{}, 0, fmt.Errorf("getting an ECR token: %w", awsCause(ctx, err))
	}
	for _, data := range reply.AuthorizationData {
		pair, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		user, password, _ := strings.Cut(string(pair), ":")
		if err == nil && password != "" && data.ExpiresAt != nil {
			return loginUntil(user, password, *data.ExpiresAt)
		}
	}
	return authn.AuthConfig{}, 0, fmt.Errorf("getting an ECR token: %w", errUnusable)
}

// endWith ends every operation and its retries with login. The SDK detaches the
// fetching of credentials from its caller, and would wait for STS for ever.
func endWith(login context.Context) func(*middleware.Stack) error {
	bind := middleware.InitializeMiddlewareFunc("EndWithLogin", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		// Not cancelled on return: the caller may still be reading the body.
		ctx, cancel := context.WithCancel(ctx)
		context.AfterFunc(login, cancel)
		return next.HandleInitialize(ctx, in)
	})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(bind, middleware.Before) }
}

type statusError interface {
	error
	HTTPStatusCode() int
}

// awsCause stands in for the SDK's error, whose text quotes the response.
func awsCause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	cause := localCause(err, errUnusable)
	if reply, ok := errors.AsType[statusError](err); ok && reply.HTTPStatusCode() >= 300 {
		cause = fmt.Errorf("HTTP %d", reply.HTTPStatusCode())
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && slices.Contains(awsCodes, refusal.ErrorCode()) {
		cause = fmt.Errorf("%w (%s)", cause, refusal.ErrorCode())
	}
	if call, ok := errors.AsType[*smithy.OperationError](err); ok {
		cause = fmt.Errorf("%s %s: %w", call.Service(), call.Operation(), cause)
	}
	return cause
}
