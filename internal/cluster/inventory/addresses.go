package inventory

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/goccy/go-json/v2"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
)

// lease is the part of the pod network that one pod holds.
type lease struct {
	// addresses has one for each IP family, and zeros after them.
	addresses [2]key
	// isStarting is set while a node is starting the pod, and has not reported its address.
	isStarting bool
}

// heldAddress is one address of a lease. It is zero while the pod is starting.
type heldAddress struct {
	address   key
	namespace number
	round     uint32
}

// addressBook says which namespaces hold an address. It is outside the bound on a namespace, so that no
// tenant can hide by passing that. The nodes' capacity bounds it instead.
type addressBook struct {
	mu         sync.RWMutex
	namespaces numbering[string]
	// held is by the pod, and holders by the address. An address has several while a former holder's status is out of date.
	held     table[heldAddress]
	holders  table[number]
	starting int
}

// leaseOf reads only what a pod's author cannot make unreadable.
func leaseOf(pod kube.Raw) (l lease) {
	var status struct {
		Phase      corev1.PodPhase `json:"phase"`
		PodIPs     []corev1.PodIP  `json:"podIPs"`
		Conditions []struct {
			condition
			Reason string `json:"reason"`
		} `json:"conditions"`
	}
	var isOnHost bool
	var node string
	pod.Members(map[string]func(kube.Raw){
		"status": func(value kube.Raw) { _ = json.Unmarshal(value, &status) },
		"spec": func(spec kube.Raw) {
			spec.Members(map[string]func(kube.Raw){
				"hostNetwork": func(value kube.Raw) { _ = json.Unmarshal(value, &isOnHost) },
				"nodeName":    func(value kube.Raw) { _ = json.Unmarshal(value, &node) },
			})
		},
	})
	isGone := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	for _, c := range status.Conditions {
		// A kubelet always gives a reason. The node controller does not, when it has lost the pod's node.
		isGone = isGone || c.Type == string(corev1.PodReady) && c.Status == corev1.ConditionFalse && c.Reason == ""
	}
	if isGone || isOnHost {
		return lease{}
	}
	for i, ip := range status.PodIPs[:min(len(status.PodIPs), len(l.addresses))] {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			l.addresses[i] = keyFor(address.Unmap())
		}
	}
	l.isStarting = l.addresses[0] == 0 && node != ""
	return l
}

// join has the sink of the pods feed the book too.
func (b *addressBook) join(sink *kube.Sink) {
	var round uint32
	change, listing := sink.Change, sink.Listing
	sink.Change = func(pod kube.Raw, exists bool) {
		var l lease
		if exists {
			l = leaseOf(pod)
		}
		b.set(pod.Identity(), l, round)
		change(pod, exists)
	}
	sink.Listing = func() func() {
		round++
		done := listing()
		return func() {
			b.keep(round)
			done()
		}
	}
}

func (b *addressBook) set(id kube.Identity, l lease, round uint32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pod := keyFor([2]string{id.Namespace, id.Name})
	b.remove(pod)
	var all []heldAddress
	for i, address := range l.addresses {
		if address == 0 && (i > 0 || !l.isStarting) {
			break
		}
		namespace, _ := b.namespaces.use(id.Namespace)
		if all = append(all, heldAddress{address, namespace, round}); address == 0 {
			b.starting++
		} else {
			b.holders.set(address, append(slices.Collect(b.holders.of(address)), namespace)...)
		}
	}
	b.held.set(pod, all...)
}

// remove needs b.mu.
func (b *addressBook) remove(pod key) {
	for old := range b.held.of(pod) {
		if b.namespaces.release(old.namespace); old.address == 0 {
			b.starting--
		} else {
			holders := slices.Collect(b.holders.of(old.address))
			i := slices.Index(holders, old.namespace)
			b.holders.set(old.address, slices.Delete(holders, i, i+1)...)
		}
		b.held.set(pod)
	}
}

// keep removes the leases that a list has not had.
func (b *addressBook) keep(round uint32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for pod, held := range b.held.all() {
		if held.round != round {
			b.remove(pod)
		}
	}
}

// NamespacesAt names the namespace of each live pod that has an address on the pod network. It names none
// while the watch is broken. isSure is false if the address may yet turn out to be some pod's.
func (inv *Inventory) NamespacesAt(address netip.Addr) (namespaces []string, isSure bool) {
	state, b := inv.State(Pods), &inv.addresses
	if state.Err != nil {
		return nil, true // waiting would not help
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for holder := range b.holders.of(keyFor(address)) {
		namespaces = append(namespaces, b.namespaces.value(holder))
	}
	return namespaces, state.IsListed && (namespaces != nil || b.starting == 0)
}
