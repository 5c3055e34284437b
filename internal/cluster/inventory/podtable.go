package inventory

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"
)

// podBytes is what a pod takes besides its state and its texts.
const podBytes = 64

// podTable has the pods of one namespace. Pods are most of a cluster, so their entries have no pointers.
type podTable struct {
	entries table[podEntry]
	states  numbering[heldState]
	// nodes is shared by all namespaces.
	nodes *numbering[string]
	// replaceable has the pods whose names are needed.
	replaceable map[key]PodVersion
	// running counts the states of each revision whose pods run.
	running table[int32]

	// unpacked has the states that a reader may still hold, so that many readers at once take the memory of one.
	unpacked  map[number]weak.Pointer[podState]
	unpacking sync.Mutex
}

type podEntry struct {
	state, node number
	// created is in Unix seconds, and round is as in an entry.
	created, round uint32
}

func newPodTable(nodes *numbering[string]) *podTable {
	return &podTable{replaceable: map[key]PodVersion{}, unpacked: map[number]weak.Pointer[podState]{}, nodes: nodes}
}

// set replaces a pod, or with nil removes it. grown is by how much that changes the bytes in use.
func (t *podTable) set(name key, p *pod, round uint32) (grown int, isChanged bool) {
	old, isHeld := t.entries.get(name)
	oldVersion := t.replaceable[name]
	if delete(t.replaceable, name); p == nil {
		t.entries.set(name)
		isChanged = isHeld
	} else {
		state, isFirst := t.states.use(p.state)
		node, _ := t.nodes.use(p.node)
		if grown = podBytes + len(p.node) + p.version.size(); isFirst {
			grown += p.state.bytes
			t.countRunning(p.state, 1)
		}
		if p.version.Name != "" {
			t.replaceable[name] = p.version
		}
		t.entries.set(name, podEntry{state, node, p.created, round})
		isChanged = !isHeld || old != podEntry{state, node, p.created, old.round} || oldVersion != p.version
	}
	if isHeld {
		node, _ := t.nodes.release(old.node)
		grown -= podBytes + len(node) + oldVersion.size()
		if state, wasLast := t.states.release(old.state); wasLast {
			grown -= state.bytes
			t.countRunning(state, -1)
			delete(t.unpacked, old.state)
		}
	}
	return grown, isChanged
}

func (t *podTable) countRunning(state heldState, more int32) {
	if !state.isRunning {
		return
	}
	if n, _ := t.running.get(state.revision); n+more == 0 {
		t.running.set(state.revision)
	} else {
		t.running.set(state.revision, n+more)
	}
}

// emptied gives the nodes back, and returns a new table.
func (t *podTable) emptied() *podTable {
	for _, e := range t.entries.all() {
		t.nodes.release(e.node)
	}
	return newPodTable(t.nodes)
}

// podsInState are the pods that differ only in their name, node and age.
type podsInState struct {
	heldState
	number         number
	nodes          []string
	oldest, newest uint32
	replaceable    []PodVersion
}

// groups folds the wanted pods into groups, the oldest first.
func (t *podTable) groups(isWanted func(heldState) bool) (groups []*PodGroup) {
	byState := map[number]*podsInState{}
	for name, e := range t.entries.all() {
		pods := byState[e.state]
		if pods == nil {
			state := t.states.value(e.state)
			if !isWanted(state) {
				continue
			}
			pods = &podsInState{heldState: state, number: e.state, oldest: e.created}
			byState[e.state] = pods
		}
		pods.nodes, pods.oldest, pods.newest = append(pods.nodes, t.nodes.value(e.node)), min(pods.oldest, e.created), max(pods.newest, e.created)
		if version, ok := t.replaceable[name]; ok {
			pods.replaceable = append(pods.replaceable, version)
		}
	}
	byKey := map[key]*PodGroup{}
	for _, pods := range slices.SortedFunc(maps.Values(byState), func(a, b *podsInState) int {
		return cmp.Or(cmp.Compare(a.oldest, b.oldest), cmp.Compare(a.packed, b.packed))
	}) {
		state, g := t.unpack(pods), byKey[pods.group]
		if g == nil {
			g = &PodGroup{Pod: &state.Pod, Statuses: make([]Status, len(state.Images)), key: pods.group}
			byKey[pods.group], groups = g, append(groups, g)
		}
		g.add(state, pods)
	}
	return groups
}

func (t *podTable) unpack(pods *podsInState) *podState {
	t.unpacking.Lock()
	defer t.unpacking.Unlock()
	state := t.unpacked[pods.number].Value()
	if state == nil {
		state = pods.unpack()
		t.unpacked[pods.number] = weak.Make(state)
	}
	return state
}

func (g *PodGroup) add(state *podState, pods *podsInState) {
	count := len(pods.nodes)
	g.Count += count
	g.HasStarted, g.Newest = g.HasStarted || state.HasStarted, time.Unix(max(g.Newest.Unix(), int64(pods.newest)), 0)
	slices.SortFunc(pods.replaceable, func(a, b PodVersion) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range pods.replaceable {
		g.Replaceable = append(g.Replaceable, PodVersion{p.Name, p.Version, state})
	}
	slices.Sort(pods.nodes)
	for i, id := range state.ImageIDs {
		status := &g.Statuses[i]
		if state.IsStuck[i] {
			status.IsStuck, status.StuckOn = true, pods.nodes[count-1]
		}
		if id != "" {
			status.Started += count
		}
		if ref := parseImageID(id); ref.IsPinned() {
			status.Reports.Merge(Report{Digest: ref.Digest(), Ref: ref, Pods: count, Nodes: pods.nodes})
		}
	}
}
