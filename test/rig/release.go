package rig

import (
	"fmt"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/cluster/kube"
)

// OwnNamespace is where the chart is installed.
const OwnNamespace = "pinner-system"

// Helm installs or upgrades the chart, with values in YAML and more flags.
func (c *Cluster) Helm(values string, flags ...string) Output {
	c.tb.Helper()
	return c.Tool("helm", values, append([]string{
		"upgrade", "--install", "pinner", Path("deploy/helm/pinner"), "-n", OwnNamespace, "--create-namespace",
		"--set", "image.repository=registry.example/pinner", "-f", "-",
	}, flags...)...)
}

// Replica stands in for the kubelet: it prepares a process with the arguments,
// variables, volumes and service account of the chart's pod. Only the addresses,
// the folder of the volumes and the place of the records differ.
func (c *Cluster) Replica() *Pinner {
	c.tb.Helper()
	return c.replicaOf(c.podOfRelease())
}

func (c *Cluster) replicaOf(pod corev1.PodSpec) *Pinner {
	c.tb.Helper()
	p := NewPinner(c.tb, "")
	c.mount(filepath.Dir(p.PolicyFile), pod)
	addresses := map[string]string{"admission": p.Address, "api": p.APIAddress, "metrics": p.OpsAddress}
	moves := []string{"/etc/pinner", filepath.Dir(p.PolicyFile) + "/etc/pinner"}
	for _, port := range pod.Containers[0].Ports {
		moves = append(moves, fmt.Sprint(":", port.ContainerPort), addresses[port.Name])
	}
	relocate := strings.NewReplacer(moves...)
	p.Args = nil
	for _, arg := range pod.Containers[0].Args {
		p.Args = append(p.Args, relocate.Replace(arg))
	}
	p.Args = append(p.Args, "--kubeconfig", c.KubeconfigOf(OwnNamespace, pod.ServiceAccountName), "--decisions", p.Decisions)
	for _, variable := range pod.Containers[0].Env {
		p.Env = append(p.Env, variable.Name+"="+relocate.Replace(variable.Value))
	}
	return p
}

// RunToEnd is Replica for the pod of one of the chart's jobs. It waits for the command.
func (c *Cluster) RunToEnd(pod corev1.PodSpec) Output {
	c.tb.Helper()
	root := c.tb.TempDir()
	c.mount(root, pod)
	relocate := strings.NewReplacer("/etc/pinner", root+"/etc/pinner")
	cmd := Command(c.tb.Context(), c.tb, Binary())
	for _, arg := range pod.Containers[0].Args {
		cmd.Args = append(cmd.Args, relocate.Replace(arg))
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.KubeconfigOf(OwnNamespace, pod.ServiceAccountName))
	for _, variable := range pod.Containers[0].Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+relocate.Replace(variable.Value))
	}
	return Run(c.tb, cmd)
}

// Mount writes the present content of the pod's volumes for a Replica.
func (c *Cluster) Mount(p *Pinner) {
	c.tb.Helper()
	c.mount(filepath.Dir(p.PolicyFile), c.podOfRelease())
}

func (c *Cluster) mount(root string, pod corev1.PodSpec) {
	c.tb.Helper()
	folders := map[string]string{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		folders[mount.Name] = root + mount.MountPath
	}
	for _, volume := range pod.Volumes {
		if volume.Projected != nil {
			continue // the account's token, for which a kubeconfig stands in
		}
		if volume.ConfigMap != nil {
			configMap, err := kube.Get[corev1.ConfigMap](c.tb.Context(), c.Client, kube.Resource{APIVersion: "v1", Plural: "configmaps"}, OwnNamespace, volume.ConfigMap.Name)
			Must(c.tb, err)
			for key, content := range configMap.Data {
				WriteFile(c.tb, folders[volume.Name], key, content)
			}
			continue
		}
		secret, err := c.Client.Secret(c.tb.Context(), OwnNamespace, volume.Secret.SecretName)
		Must(c.tb, err)
		for key, content := range secret.Data {
			for _, item := range volume.Secret.Items {
				key = strings.Replace(key, item.Key, item.Path, 1)
			}
			WriteFile(c.tb, folders[volume.Name], key, string(content))
		}
	}
}

func (c *Cluster) podOfRelease() corev1.PodSpec {
	c.tb.Helper()
	deployment, err := kube.Get[appsv1.Deployment](c.tb.Context(), c.Client, kube.Resource{APIVersion: "apps/v1", Plural: "deployments"}, OwnNamespace, "pinner")
	Must(c.tb, err)
	return deployment.Spec.Template.Spec
}
