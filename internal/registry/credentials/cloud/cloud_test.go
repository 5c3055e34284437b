package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestServes(t *testing.T) {
	served := map[policy.Cloud][]string{
		policy.AWS: {
			ecrRegistry, "123456789012.dkr.ecr-fips.us-east-1.amazonaws.com", "123456789012.dkr.ecr.us-gov-west-1.amazonaws.com",
			"123456789012.dkr-ecr.ap-southeast-2.on.aws", "123456789012.dkr-ecr-fips.us-gov-east-1.on.aws",
			"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", "123456789012.dkr-ecr.cn-northwest-1.on.amazonwebservices.com.cn",
			"123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu", "123456789012.dkr.ecr.us-iso-east-1.c2s.ic.gov",
			"123456789012.dkr.ecr.us-isob-east-1.sc2s.sgov.gov", "123456789012.dkr.ecr.eu-isoe-west-1.cloud.adc-e.uk",
			"123456789012.dkr.ecr.us-isof-south-1.csp.hci.ic.gov", "public.ecr.aws", "ecr-public.aws.com",
		},
		policy.GCP:   {"gcr.io", "eu.gcr.io", "us-docker.pkg.dev", googleRegistry, "docker.me-central2.rep.pkg.dev"},
		policy.Azure: {acrRegistry, "team-a1b2c3.azurecr.io", "team.azurecr.cn", "team.azurecr.us", regionalACR},
	}
	hosts := []string{
		"", "docker.io", "12345678901.dkr.ecr.eu-west-1.amazonaws.com", "1" + ecrRegistry,
		"123456789012.dkr.ecr.s3.amazonaws.com", "123456789012.dkr.ecr.s3-us-west-2.amazonaws.com",
		"123456789012.dkr.ecr.s3-website-us-east-1.amazonaws.com", "123456789012.dkr.ecr.eu-west-1.elb.amazonaws.com",
		"123456789012.dkr.ecr.eu-west-1.on.aws", "123456789012.dkr-ecr.eu-west-1.amazonaws.com",
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com.cn", "123456789012.dkr.ecr.cn-north-1.amazonaws.com",
		"evilgcr.io", ".gcr.io", "gcrxio", "a.b.gcr.io", "pkg.dev", "docker.pkg.dev", "-docker.pkg.dev", "us-npm.pkg.dev", "us-dockerxpkg.dev",
		"azurecr.io", ".azurecr.io", "evilazurecr.io", "team.azurecr.com", "team.azurecr.de", "a.b.azurecr.io",
		"123456789012.dkr.ecr.eu-west-1.amazonaws.eu", "123456789012.dkr.ecr.s3.amazonaws.eu", "123456789012.dkr.ecr.us-iso-east-1.amazonaws.com",
		"123456789012.dkr-ecr.us-iso-east-1.c2s.ic.gov", "123456789012.dkr.ecr.us-isob-east-1.c2s.ic.gov", "a.public.ecr.aws",
		"npm.me-central2.rep.pkg.dev", "docker.a.b.rep.pkg.dev", "team.geo.azurecr.io", "team.eastus2.data.azurecr.io",
	}
	for _, own := range served {
		for _, host := range own {
			hosts = append(hosts, host, host+".evil.example", host+":443", host+":5000", host+".", host+"\n",
				"evil.example/"+host, "evil.example#."+host, "user@"+host)
		}
	}
	clouds := All()
	for name, own := range served {
		for _, host := range hosts {
			_, got := clouds[name].Registry(host)
			if want := slices.Contains(own, host); got != want {
				t.Errorf("%s serves %q: %t, want %t", name, host, got, want)
			}
		}
	}
}

func TestLoginRefusesAForeignHost(t *testing.T) {
	for _, start := range []setUp{newAWS, newGKE, newAzure} {
		w, cloud := start(t)
		mustFail(t, cloud, "evil.example", errForeignHost.Error())
		w.expect()
	}
}

func TestLoginEndsWithItsContext(t *testing.T) {
	for _, c := range []struct {
		start       setUp
		host, route string
	}{
		{newAWS, ecrRegistry, stsHost + "/"},
		{newAWS, ecrRegistry, ecrAPI + "/"},
		{newGKE, googleRegistry, metadataPath},
		{newGoogleFederation, googleRegistry, googleSTS},
		{newGoogleKey, googleRegistry, googleOAuth},
		{newAzure, acrRegistry, entraMetadata},
		{newAzure, acrRegistry, entraGrant},
		{newAzure, acrRegistry, acrExchange},
	} {
		t.Run(c.route, func(t *testing.T) {
			w, cloud := c.start(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			hungUp, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			w.handle(w.route(c.route), func(_ http.ResponseWriter, req *http.Request) {
				_, _ = io.Copy(io.Discard, req.Body) // or the server does not notice the client leave
				cancel()
				<-req.Context().Done()
				hangUp()
			})
			if _, _, err := cloud.Login(ctx, c.host); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want the context's error", err)
			}
			servicetest.Eventually(t, "the request to be dropped", func() bool { return hungUp.Err() != nil })
		})
	}
}

func TestPinsPrivateImages(t *testing.T) {
	const tags = 20
	for name, c := range map[policy.Cloud]struct {
		start                setUp
		host, user, password string
		routes               []string
	}{
		policy.AWS:   {newAWS, ecrRegistry, "AWS", ecrPassword, []string{stsHost + "/", ecrAPI + "/"}},
		policy.GCP:   {newGKE, googleRegistry, "oauth2accesstoken", googleToken, []string{metadataPath}},
		policy.Azure: {newAzure, acrRegistry, acrUser, acrPassword, []string{entraMetadata, entraGrant, acrExchange}},
	} {
		t.Run(string(name), func(t *testing.T) {
			w, cloud := c.start(t)
			lookAlike := c.host + ".evil.example"
			registry := registrytest.New(t, c.host, lookAlike)
			registry.Private("team/app", c.user, c.password)
			start := func(listed ...string) *servicetest.Pinner {
				rules := fmt.Sprintf("credentials: {cloud: [%s]}\nregistries:\n  allow: [%[2]q, %[3]q]\n"+
					"  hosts: [{host: %[2]q, caFile: %[4]q}, {host: %[3]q, caFile: %[4]q}]\n",
					strings.Join(listed, ", "), c.host, lookAlike, registry.CAFile)
				return servicetest.Start(t, rules, func(o *service.Options) {
					o.Clouds = map[policy.Cloud]credentials.Cloud{name: cloud}
					o.Registry.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
						return new(net.Dialer).DialContext(ctx, network, registry.Host)
					}
				})
			}
			registry.Push("team/app:v1")

			others := slices.DeleteFunc([]string{"aws", "gcp", "azure"}, func(other string) bool { return other == string(name) })
			start(others...).Run(c.host+"/team/app:v1").MustBeDenied(t, "Unauthorized")
			w.expect()

			pinner := start(string(name))
			pinner.Run(lookAlike+"/team/app:v1").MustBeDenied(t, "Unauthorized")
			w.expect()

			var pods sync.WaitGroup
			for i := range tags {
				tag := fmt.Sprint("team/app:build", i)
				image, digest := c.host+"/"+tag, registry.Push(tag)
				pods.Go(func() { pinner.Run(image).MustRun(t, image+"@"+digest.String()) })
			}
			pods.Wait()
			var routes []string
			for _, route := range c.routes {
				routes = append(routes, w.route(route))
			}
			w.expect(routes...)

			pinner.Close()
			if output := pinner.Log.String() + pinner.Journal.String(); strings.Contains(output, secret) {
				t.Errorf("a token was written out: %s", output)
			}
		})
	}
}
