package inventory

import (
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"unique"

	"github.com/goccy/go-json/v2"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
)

// lease is the part of the pod network that one pod holds.
type lease struct {
	// addresses has one for each IP family, and zeros after them.
	addresses [2]addressKey
	namespace unique.Handle[string]
	// isStarting is set while a node is starting the pod, and has not reported its address.
	isStarting bool
	round      uint32
}

// addressKey is the hash of an address, in a third of its size.
type addressKey uint64

var addressSeed = maphash.MakeSeed()

func keyOfAddress(address netip.Addr) addressKey {
	return addressKey(maphash.Comparable(addressSeed, address))
}

// addressBook says which namespaces hold an address. It is outside the bound on a namespace, so that no
// tenant can hide by passing that. The nodes' capacity bounds it instead.
type addressBook struct {
	mu sync.RWMutex
	// leases are by the hash of the pod's namespace and name.
	leases map[uint64]lease
	// holders has one namespace for each address. rivals has the others, while a former holder's status is out of date.
	holders  map[addressKey]unique.Handle[string]
	rivals   map[addressKey][]unique.Handle[string]
	starting int
}

func newAddressBook() *addressBook {
	return &addressBook{leases: map[uint64]lease{}, holders: map[addressKey]unique.Handle[string]{}, rivals: map[addressKey][]unique.Handle[string]{}}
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
			l.addresses[i] = keyOfAddress(address.Unmap())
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
		l.round = round
		b.set(pod.Identity(), l)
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

func (b *addressBook) set(id kube.Identity, next lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := maphash.String(addressSeed, id.Namespace+"/"+id.Name)
	if b.remove(key); next.addresses[0] == 0 && !next.isStarting {
		return
	}
	next.namespace = unique.Make(id.Namespace)
	for _, address := range next.addresses {
		if _, isHeld := b.holders[address]; isHeld {
			b.rivals[address] = append(b.rivals[address], next.namespace)
		} else if address != 0 {
			b.holders[address] = next.namespace
		}
	}
	if b.leases[key] = next; next.isStarting {
		b.starting++
	}
}

// holdersOf needs b.mu.
func (b *addressBook) holdersOf(address addressKey) []unique.Handle[string] {
	if holder, isHeld := b.holders[address]; isHeld {
		return append([]unique.Handle[string]{holder}, b.rivals[address]...)
	}
	return nil
}

// remove needs b.mu.
func (b *addressBook) remove(key uint64) {
	old := b.leases[key]
	for _, address := range old.addresses {
		all := b.holdersOf(address)
		delete(b.holders, address)
		delete(b.rivals, address)
		if len(all) > 1 {
			i := slices.Index(all, old.namespace)
			all = slices.Delete(all, i, i+1)
			if b.holders[address] = all[0]; len(all) > 1 {
				b.rivals[address] = all[1:]
			}
		}
	}
	if delete(b.leases, key); old.isStarting {
		b.starting--
	}
}

// keep removes the leases that a list has not had.
func (b *addressBook) keep(round uint32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, l := range b.leases {
		if l.round != round {
			b.remove(key)
		}
	}
}

// NamespacesAt names the namespace of each live pod that has an address on the pod network. It names none
// while the watch is broken. isSure is false if the address may yet turn out to be some pod's.
func (inv *Inventory) NamespacesAt(address netip.Addr) (namespaces []string, isSure bool) {
	state, b := inv.State(Pods), inv.addresses
	if state.Err != nil {
		return nil, true // waiting would not help
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, holder := range b.holdersOf(keyOfAddress(address)) {
		namespaces = append(namespaces, holder.Value())
	}
	return namespaces, state.IsListed && (namespaces != nil || b.starting == 0)
}
