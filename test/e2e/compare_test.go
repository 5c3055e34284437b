//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/test/rig"
)

var (
	compareDecks  = flag.Int("decks", 1, "how many decks of steps TestNeverWorseThanWithout deals")
	comparePace   = flag.Duration("pace", 500*time.Millisecond, "the least time between its steps")
	compareSeed   = flag.Uint64("seed", 1, "the seed of its history")
	compareValues = flag.String("set", "enforce=false", "chart values that it changes")
)

// clusterPair is two clusters that pull from one registry. Only one has pinner.
type clusterPair struct {
	with     *release
	without  *rig.Cluster
	registry *rig.Registry
	// proxy is the registry as the clusters know it.
	proxy  *rig.Proxy
	client *http.Client
	apps   []*comparedApp
	random *rand.Rand
	tally  *comparisonTally
	// due has what is to be done at a later step, by that step's number.
	due  map[int][]func()
	step int
	// outageEnd is the step at which the registry is well again.
	outageEnd int
	// restores counts the steps that may restore etcd.
	restores int
}

// TestNeverWorseThanWithout plays one seeded history on two control planes: one with the
// default chart, and one with no pinner. See comparisonTally for what makes it fail.
func TestNeverWorseThanWithout(t *testing.T) {
	t.Parallel()
	c, began := startComparison(t), time.Now()
	for range *compareDecks {
		deck := c.deck(t)
		c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, step := range deck {
			next := time.After(*comparePace)
			c.doDue(c.step)
			step()
			c.step++
			<-next
		}
	}
	for _, step := range slices.Sorted(maps.Keys(c.due)) {
		c.doDue(step)
	}
	c.awaitRest()
	t.Logf("%d steps in %s: %s", c.step, time.Since(began).Round(time.Second), c.tally)
	if faults := c.tally.faults(); faults != nil {
		t.Errorf("%s\n%s", strings.Join(faults, "\n"), c.tally.story(faults))
	}
}

func (c *clusterPair) doDue(step int) {
	for _, do := range c.due[step] {
		do()
	}
	delete(c.due, step)
}

func (c *clusterPair) later(steps int, do func()) {
	c.due[c.step+steps] = append(c.due[c.step+steps], do)
}

// awaitRest gives repairs and Events the time that they may take.
func (c *clusterPair) awaitRest() {
	time.Sleep(3 * syncEvery)
	for end := time.Now().Add(allowedLag + 10*time.Second); time.Now().Before(end) && (c.tally.isBehind() || c.tally.faults() != nil); {
		time.Sleep(syncEvery)
	}
}

func startComparison(t *testing.T) *clusterPair {
	t.Helper()
	certs := rig.NewCerts(t)
	c := &clusterPair{
		with:    &release{fleet: &fleet{Cluster: rig.StartCluster(t)}, service: rig.StartService(t)},
		without: rig.StartCluster(t), registry: rig.StartRegistryAt(t, rig.FreeAddress(t), certs), client: certs.Client(t),
		random: rand.New(rand.NewPCG(*compareSeed, 0)), tally: newComparisonTally(), due: map[int][]func(){},
	}
	c.proxy = c.registry.StartProxy()
	c.with.Helm(fmt.Sprintf("webhooks: {url: 'https://%s'}\npolicy:\n  registries: {allow: [%[2]q], hosts: [{host: %[2]q, caFile: %[3]q}]}\n",
		c.with.service.Address, c.proxy.Host, c.registry.CAFile), "--set", *compareValues).OK(t)
	c.with.replicas = []*rig.Pinner{c.with.Replica(), c.with.Replica()}
	for _, replica := range c.with.replicas {
		replica.Launch()
	}
	c.with.service.Add(c.with.replicas...)
	var manifests string
	for i := range 4 * len(comparedShapes) {
		app := &comparedApp{shape: comparedShapes[i%len(comparedShapes)], name: fmt.Sprintf("app%02d", i), version: 1}
		c.apps = append(c.apps, app)
		c.push(app)
		manifests += c.manifest(app)
	}
	rig.Eventually(t, func() error {
		tag := c.proxy.Host + "/" + c.apps[0].tag()
		if pod, err := c.with.TryPod(rig.Pod(tag)); err != nil || pod.Spec.Containers[0].Image == tag {
			return fmt.Errorf("no pod is pinned: %w", err)
		}
		return nil
	})
	for _, cluster := range c.clusters() {
		cluster.StartControllers()
		cluster.AddNode("one")
		cluster.AddNode("two")
		cluster.Apply(manifests).OK(t)
	}
	c.startKubelets(t)
	return c
}

func (c *clusterPair) clusters() []*rig.Cluster { return []*rig.Cluster{c.with.Cluster, c.without} }
