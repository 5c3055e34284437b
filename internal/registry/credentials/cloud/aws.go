package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecrpublic"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/go-containerregistry/pkg/authn"

	"pinner.dev/pinner/internal/registry/credentials"
)

// maxSessionUse is short, so that a revoked session is soon replaced.
const maxSessionUse = time.Minute

// awsCodes are the only words of a response that an error may repeat.
var awsCodes = []string{
	"AccessDenied", "AccessDeniedException", "ExpiredToken", "ExpiredTokenException", "IDPCommunicationError",
	"IDPRejectedClaim", "InvalidClientTokenId", "InvalidIdentityToken", "InvalidSignatureException",
	"RegionDisabledException", "Throttling", "ThrottlingException", "UnrecognizedClientException",
}

// amazon logs in to ECR with the SDK's default credentials.
type amazon struct {
	// client is nil for the SDK's own, the only kind that AWS_CA_BUNDLE works with.
	client config.HTTPClient
	// held serves every region, so that made-up ones cost STS nothing.
	// Its Expires is when to renew it.
	held atomic.Pointer[aws.Credentials]
}

func (*amazon) Registry(host string) (credentials.CloudRegistry, bool) {
	registry, ok := parseECRHost(host)
	switch {
	case !ok:
		return credentials.CloudRegistry{}, false
	case registry.public:
		return credentials.CloudRegistry{LoginHost: host, Public: true}, true
	}
	return credentials.CloudRegistry{LoginHost: anyAccount + host[len(anyAccount):]}, true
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
	keys, err := a.keys(ctx, cfg.Credentials)
	if err != nil {
		cause := cmp.Or(checkTokenFile("AWS_WEB_IDENTITY_TOKEN_FILE"), awsCause(ctx, err))
		return authn.AuthConfig{}, 0, fmt.Errorf("getting AWS credentials: %w", cause)
	}
	cfg.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
	token, expiry, err := askECR(ctx, cfg, registry)
	if err != nil {
		return authn.AuthConfig{}, 0, fmt.Errorf("getting an ECR token: %w", awsCause(ctx, err))
	}
	pair, err := base64.StdEncoding.DecodeString(aws.ToString(token))
	user, password, _ := strings.Cut(string(pair), ":")
	if err != nil || password == "" || expiry == nil {
		return authn.AuthConfig{}, 0, fmt.Errorf("getting an ECR token: %w", errUnusable)
	}
	return loginUntil(user, password, *expiry)
}

// keys keeps only temporary credentials; the others cost no request.
func (a *amazon) keys(ctx context.Context, source aws.CredentialsProvider) (aws.Credentials, error) {
	if held := a.held.Load(); held != nil && time.Now().Before(held.Expires) {
		return *held, nil
	}
	keys, err := source.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	if ttl, err := lifetime(keys.Expires); keys.CanExpire && err == nil {
		keys.Expires = time.Now().Add(min(ttl, maxSessionUse))
		a.held.Store(&keys)
	}
	return keys, nil
}

func askECR(ctx context.Context, cfg aws.Config, registry ecrHost) (token *string, expiry *time.Time, err error) {
	if registry.public {
		cfg.Region = registry.region
		reply, err := ecrpublic.NewFromConfig(cfg).GetAuthorizationToken(ctx, nil)
		if err != nil || reply.AuthorizationData == nil {
			return nil, nil, cmp.Or(err, errUnusable)
		}
		return reply.AuthorizationData.AuthorizationToken, reply.AuthorizationData.ExpiresAt, nil
	}
	reply, err := ecr.NewFromConfig(cfg, registry.configure).GetAuthorizationToken(ctx, nil)
	if err != nil || len(reply.AuthorizationData) == 0 {
		return nil, nil, cmp.Or(err, errUnusable)
	}
	return reply.AuthorizationData[0].AuthorizationToken, reply.AuthorizationData[0].ExpiresAt, nil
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
