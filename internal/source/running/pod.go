package running

import (
	"slices"
	"strings"

	"pinner.dev/pinner/internal/cluster/workload"
)

// Unfinished is the field selector of the pods that have not ended.
const Unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// Pod is the part of a stored pod that says what it runs.
type Pod struct {
	Metadata workload.Metadata `json:"metadata"`
	Spec     workload.PodSpec  `json:"spec"`
	Status   struct {
		Containers     []containerStatus `json:"containerStatuses"`
		InitContainers []containerStatus `json:"initContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name    string `json:"name"`
	ImageID string `json:"imageID"`
}

// Image is an unpinned image of some pods, and what their nodes say of it.
type Image struct {
	Written string
	Reports Reports
}

// Images are the unpinned images of some pods.
type Images []Image

// Add takes in a pod's unpinned containers. One that has not started gets no report.
func (images *Images) Add(pod *Pod) {
	statuses := slices.Concat(pod.Status.InitContainers, pod.Status.Containers)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if strings.Contains(c.Image, "@") {
			continue
		}
		i := slices.IndexFunc(*images, func(held Image) bool { return held.Written == c.Image })
		if i < 0 {
			i = len(*images)
			*images = append(*images, Image{Written: c.Image})
		}
		if j := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == c.Name }); j >= 0 {
			(*images)[i].Reports.Add(statuses[j].ImageID, pod.Spec.NodeName)
		}
	}
}
