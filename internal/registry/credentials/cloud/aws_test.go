package cloud

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/registry/credentials"
)

const (
	ecrRegistry = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	ecrPassword = "ecr-" + secret
	stsHost     = "sts.us-east-2.amazonaws.com"
	ecrAPI      = "api.ecr.eu-west-1.amazonaws.com"
	role        = "arn:aws:iam::123456789012:role/pinner"
)

func newAWS(t *testing.T) (*world, credentials.Cloud) {
	return newAWSAt(t, stsHost, ecrAPI, "eu-west-1")
}

func newAWSAt(t *testing.T, sts, api, region string) (*world, credentials.Cloud) {
	t.Helper()
	w := newWorld(t, sts, api)
	t.Setenv("AWS_REGION", "us-east-2")
	t.Setenv("AWS_ROLE_ARN", role)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeFile(t, podToken))
	w.handle(sts+"/", func(rw http.ResponseWriter, req *http.Request) {
		w.expectForm(req, "Action", "AssumeRoleWithWebIdentity", "RoleArn", role, "WebIdentityToken", podToken)
		answer(http.StatusOK, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>KEY</AccessKeyId><SecretAccessKey>`+secret+`</SecretAccessKey><SessionToken>session</SessionToken>
			<Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)(rw, req)
	})
	w.handle(api+"/", func(rw http.ResponseWriter, req *http.Request) {
		signature := req.Header.Get("Authorization")
		if !strings.Contains(signature, "Credential=KEY/") || !strings.Contains(signature, "/"+region+"/ecr/") ||
			req.Header.Get("X-Amz-Security-Token") != "session" || !strings.HasSuffix(req.Header.Get("X-Amz-Target"), ".GetAuthorizationToken") {
			t.Errorf("ECR got the headers %v", req.Header)
		}
		ecrToken("AWS:"+ecrPassword, 12*time.Hour)(rw, req)
	})
	return w, &amazon{client: &http.Client{Transport: w.transport}}
}

func ecrToken(pair string, left time.Duration) http.HandlerFunc {
	return answer(http.StatusOK, fmt.Sprintf(`{"authorizationData":[{"authorizationToken":%q,"expiresAt":%d}]}`,
		base64.StdEncoding.EncodeToString([]byte(pair)), time.Now().Add(left).Unix()))
}

func TestAWSAsksTheAPIThatBelongsToTheHost(t *testing.T) {
	for _, c := range []struct{ host, region, api string }{
		{ecrRegistry, "eu-west-1", ecrAPI},
		{"123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1", "api.ecr-fips.us-gov-west-1.amazonaws.com"},
		{"123456789012.dkr-ecr.eu-west-1.on.aws", "eu-west-1", "ecr.eu-west-1.api.aws"},
		{"123456789012.dkr-ecr-fips.us-east-1.on.aws", "us-east-1", "ecr-fips.us-east-1.api.aws"},
		{"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", "cn-north-1", "api.ecr.cn-north-1.amazonaws.com.cn"},
		{"123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu", "eusc-de-east-1", "api.ecr.eusc-de-east-1.amazonaws.eu"},
		{"123456789012.dkr.ecr.us-iso-east-1.c2s.ic.gov", "us-iso-east-1", "api.ecr.us-iso-east-1.c2s.ic.gov"},
		{"123456789012.dkr.ecr.us-isob-east-1.sc2s.sgov.gov", "us-isob-east-1", "api.ecr.us-isob-east-1.sc2s.sgov.gov"},
		{"123456789012.dkr.ecr.eu-isoe-west-1.cloud.adc-e.uk", "eu-isoe-west-1", "api.ecr.eu-isoe-west-1.cloud.adc-e.uk"},
		{"123456789012.dkr.ecr.us-isof-south-1.csp.hci.ic.gov", "us-isof-south-1", "api.ecr.us-isof-south-1.csp.hci.ic.gov"},
	} {
		t.Run(c.host, func(t *testing.T) {
			w, cloud := newAWSAt(t, stsHost, c.api, c.region)
			mustLogin(t, cloud, c.host, "AWS", ecrPassword, time.Hour)
			w.expect(stsHost+"/", c.api+"/")
		})
	}
}

func TestAWSWithoutARegionUsesTheHosts(t *testing.T) {
	const sts = "sts.eu-west-1.amazonaws.com"
	w, cloud := newAWSAt(t, sts, ecrAPI, "eu-west-1")
	unsetenv(t, "AWS_REGION")
	w.handle(ecrAPI+"/", ecrToken("AWS:short", 20*time.Minute))
	mustLogin(t, cloud, ecrRegistry, "AWS", "short", 10*time.Minute)
	w.expect(sts+"/", ecrAPI+"/")
}

func TestAWSRefusals(t *testing.T) {
	const fromSTS, fromECR = "getting AWS credentials: STS AssumeRoleWithWebIdentity: ", "getting an ECR token: "
	for name, c := range map[string]struct {
		host    string
		handler http.HandlerFunc
		want    string
	}{
		"role not trusted": {
			stsHost, answer(403, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>`+podToken+`</Message></Error></ErrorResponse>`),
			fromSTS + "HTTP 403 (AccessDenied)",
		},
		"no permission": {
			ecrAPI, answer(400, `{"__type":"AccessDeniedException","message":"`+secret+`"}`),
			fromECR + "ECR GetAuthorizationToken: HTTP 400 (AccessDeniedException)",
		},
		"unknown code": {ecrAPI, answer(400, `{"__type":"`+secret+`"}`), fromECR + "ECR GetAuthorizationToken: HTTP 400"},
		"not JSON":     {ecrAPI, answer(200, secret), fromECR + "ECR GetAuthorizationToken: no usable token was obtained"},
		"no token":     {ecrAPI, answer(200, `{}`), fromECR + "no usable token was obtained"},
		"no password":  {ecrAPI, ecrToken(secret, time.Hour), fromECR + "no usable token was obtained"},
		"expired":      {ecrAPI, ecrToken("AWS:"+secret, -time.Hour), errExpired.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			w, cloud := newAWS(t)
			w.handle(c.host+"/", c.handler)
			mustFail(t, cloud, ecrRegistry, c.want)
		})
	}
}

func TestAWSForgetsAFailedSetUp(t *testing.T) {
	_, cloud := newAWS(t)
	unsetenv(t, "AWS_ROLE_ARN")
	mustFail(t, cloud, ecrRegistry, "loading the AWS configuration: role ARN is not set")
	t.Setenv("AWS_ROLE_ARN", role)
	absent := t.TempDir() + "/absent"
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", absent)
	mustFail(t, cloud, ecrRegistry, "getting AWS credentials: reading AWS_WEB_IDENTITY_TOKEN_FILE: open "+absent+": no such file or directory")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeFile(t, podToken))
	mustLogin(t, cloud, ecrRegistry, "AWS", ecrPassword, time.Hour)
}

func TestAWSPodIdentity(t *testing.T) {
	w, cloud := newAWS(t)
	unsetenv(t, "AWS_WEB_IDENTITY_TOKEN_FILE")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://"+w.plain+"/v1/credentials")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", writeFile(t, podToken))
	w.handle(w.plain+"/v1/credentials", func(rw http.ResponseWriter, req *http.Request) {
		if got := req.Header.Get("Authorization"); got != podToken {
			t.Errorf("the agent got the token %q", got)
		}
		answer(200, `{"AccessKeyId":"KEY","SecretAccessKey":"x","Token":"session","Expiration":"2999-01-01T00:00:00Z"}`)(rw, req)
	})
	mustLogin(t, cloud, ecrRegistry, "AWS", ecrPassword, time.Hour)
	w.expect(w.plain+"/v1/credentials", ecrAPI+"/")

	cloud.(*amazon).held.Load().Expires = time.Time{}
	w.handle(w.plain+"/v1/credentials", answer(403, `{"code":"AccessDeniedException","message":"`+podToken+`"}`))
	mustFail(t, cloud, ecrRegistry, "getting AWS credentials: HTTP 403 (AccessDeniedException)")
}
