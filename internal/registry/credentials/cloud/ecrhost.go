package cloud

import (
	"cmp"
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

// otherPartitions has the regions outside amazonaws.com, by the start of their names.
var otherPartitions = map[string]ecrDomains{
	"cn": {"amazonaws.com.cn", "on.amazonwebservices.com.cn"}, "eusc": {ipv4: "amazonaws.eu"}, "eu-isoe": {ipv4: "cloud.adc-e.uk"},
	"us-iso": {ipv4: "c2s.ic.gov"}, "us-isob": {ipv4: "sc2s.sgov.gov"}, "us-isof": {ipv4: "csp.hci.ic.gov"},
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
	firstWord, _, _ := strings.Cut(h.region, "-")
	domains := cmp.Or(otherPartitions[parts[4]], otherPartitions[firstWord], ecrDomains{"amazonaws.com", "on.aws"})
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
