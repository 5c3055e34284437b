package cloud

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
)

const (
	// anyAccount stands for every account: a token is for a region, whoever owns the registry.
	anyAccount      = "000000000000"
	ecrPublicRegion = "us-east-1"
)

var ecrPublicHosts = []string{"public.ecr.aws", "ecr-public.aws.com"}

// ecrName insists on the shape of a region: with "s3" or "s3-us-west-2" in its
// place, the name is that of a bucket, which anybody can create.
var ecrName = regexp.MustCompile(`^[0-9]{12}\.dkr([.-])ecr(-fips)?\.(([a-z]{2}(?:-gov|-iso[bef]?)?|eusc-[a-z]{2})-[a-z]+-[0-9]{1,2})\.(.+)$`)

// ecrDomains are a partition's domains. One without dual-stack registries has only the first.
type ecrDomains struct{ ipv4, dualStack string }

// domainsOf takes the part of a region's name before its direction, such as "us-gov".
func domainsOf(area string) ecrDomains {
	switch {
	case area == "cn":
		return ecrDomains{"amazonaws.com.cn", "on.amazonwebservices.com.cn"}
	case strings.HasPrefix(area, "eusc-"):
		return ecrDomains{ipv4: "amazonaws.eu"}
	case area == "us-iso":
		return ecrDomains{ipv4: "c2s.ic.gov"}
	case area == "us-isob":
		return ecrDomains{ipv4: "sc2s.sgov.gov"}
	case area == "eu-isoe":
		return ecrDomains{ipv4: "cloud.adc-e.uk"}
	case area == "us-isof":
		return ecrDomains{ipv4: "csp.hci.ic.gov"}
	}
	return ecrDomains{"amazonaws.com", "on.aws"}
}

type ecrHost struct {
	region                  string
	public, fips, dualStack bool
}

func parseECRHost(host string) (ecrHost, bool) {
	if slices.Contains(ecrPublicHosts, host) {
		return ecrHost{region: ecrPublicRegion, public: true}, true
	}
	parts := ecrName.FindStringSubmatch(host)
	if parts == nil {
		return ecrHost{}, false
	}
	h := ecrHost{region: parts[3], fips: parts[2] != "", dualStack: parts[1] == "-"}
	domains := domainsOf(parts[4])
	if h.dualStack {
		return h, parts[5] == domains.dualStack
	}
	return h, parts[5] == domains.ipv4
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
