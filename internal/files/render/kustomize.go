package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"pinner.dev/pinner/internal/policy/textfile"
)

// Remote matches what kustomize would download or clone.
var Remote = regexp.MustCompile(`(?i)://|^[\w.-]+@|^git::|^(?:github\.com|gitlab\.com|bitbucket\.org)[/:]|\?ref=`)

// Kustomization is a folder for kustomize to build.
type Kustomization struct {
	Dir string
	// IsBare leaves out generators, patches and what does not exist. They come before images are set,
	// and fail if what they need is remote, encrypted or yet to be made.
	IsBare bool
}

// building is held during a build, as kustomize keeps its schema in a global.
var building sync.Mutex

// Build downloads nothing and runs no plugin. isWhole is false if something was left out for that.
func (k Kustomization) Build(edits Edits) (output []byte, isWhole bool, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		if cause := recover(); cause != nil { // it panics on some malformed patches
			err = fmt.Errorf("%v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as in Flux
	disk := &localDisk{FileSystem: filesys.MakeFsOnDisk(), Kustomization: k, edits: edits}
	objects, err := krusty.MakeKustomizer(options).Run(disk, k.Dir)
	if err == nil {
		output, err = objects.AsYaml()
	}
	if err = cmp.Or(disk.mistake, err); err != nil {
		err = errors.New(quotedText.ReplaceAllString(err.Error(), "…"))
	}
	return output, !disk.hasLeftOut, err
}

// quotedText matches the patches and settings in kustomize's errors, which may hold passwords.
var quotedText = regexp.MustCompile("(?s)`.*`|\\[patch: .*|\\{.*\\}|literal source.*")

// localDisk shows kustomize the edited files, and nothing that would send it elsewhere.
type localDisk struct {
	filesys.FileSystem
	Kustomization
	edits      Edits
	hasLeftOut bool
	// mistake is kept because kustomize takes a kustomization that it cannot read for absent.
	mistake error
}

var errRemote = errors.New("it names a remote file, which is not fetched")

func (d *localDisk) ReadFile(path string) ([]byte, error) {
	target, err := filepath.EvalSymlinks(path)
	text := d.edits[target]
	if text == nil && err == nil {
		text, err = textfile.ReadRegular(target, maxSize)
	}
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)):
		text, err = d.localPart(filepath.Dir(path), text)
		d.mistake = cmp.Or(d.mistake, err)
		return text, err
	case configuresDownload(text):
		d.hasLeftOut = true
		return nil, errRemote
	}
	return text, nil
}

// renameDeprecated spares the user a warning at each build, for the keys that have an exact successor.
//
//nolint:staticcheck // users still write these
func renameDeprecated(k *types.Kustomization) {
	var patches []types.Patch
	for _, old := range k.PatchesStrategicMerge {
		if text := string(old); strings.ContainsAny(text, "\n{") {
			patches = append(patches, types.Patch{Patch: text})
		} else {
			patches = append(patches, types.Patch{Path: text})
		}
	}
	if k.CommonLabels != nil {
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})
	}
	k.Patches, k.PatchesStrategicMerge, k.CommonLabels = append(patches, k.Patches...), nil, nil
}

func (d *localDisk) localPart(dir string, text []byte) ([]byte, error) {
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, err
	}
	k.FixKustomization()
	leaveOut := func(isOut bool) bool {
		d.hasLeftOut = d.hasLeftOut || isOut
		return isOut
	}
	isAbsent := func(path string) bool {
		_, err := os.Stat(filepath.Join(dir, path))
		return leaveOut(Remote.MatchString(path) || d.IsBare && err != nil && !filepath.IsAbs(path))
	}
	k.Resources, k.Components = slices.DeleteFunc(k.Resources, isAbsent), slices.DeleteFunc(k.Components, isAbsent)
	leaveOut(len(k.HelmCharts)+len(k.Generators)+len(k.Validators) > 0 || d.IsBare)
	k.HelmCharts, k.HelmGlobals, k.Generators, k.Validators = nil, nil, nil, nil
	if d.IsBare {
		k.ConfigMapGenerator, k.SecretGenerator, k.Replicas, k.OpenAPI, k.Crds = nil, nil, nil, nil, nil
		k.Patches, k.PatchesJson6902, k.PatchesStrategicMerge = nil, nil, nil //nolint:staticcheck // users still write these
	}
	renameDeprecated(&k)
	if k.CheckEmpty() != nil { // a folder may be kept for later, or all was left out
		k.MetaData = &types.ObjectMeta{Name: "empty"}
	}
	text, err := kubeyaml.Marshal(k)
	var root yaml.Node
	if err == nil && yaml.Unmarshal(text, &root) == nil && leaveOut(namesRemote(&root, "")) {
		return nil, errRemote
	}
	return text, err
}

// configuresDownload is true of the settings of a built-in plugin that name a remote file.
func configuresDownload(text []byte) bool {
	if !bytes.Contains(text, []byte("builtin")) && !bytes.Contains(text, []byte(`\`)) {
		return false
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		var head struct {
			APIVersion string `yaml:"apiVersion"`
		}
		if decoder.Decode(&root) != nil {
			return false
		}
		if root.Decode(&head) == nil && head.APIVersion == "builtin" && namesRemote(&root, "") {
			return true
		}
	}
}

// pathKey matches the keys whose values kustomize loads.
var pathKey = regexp.MustCompile(`(?i)^(?:paths?|files|envs?|crds|configurations|transformers|patchesStrategicMerge|\w*FilePath)$`)

func namesRemote(n *yaml.Node, key string) bool {
	n = cmp.Or(n.Alias, n)
	if n.Kind == yaml.ScalarNode && pathKey.MatchString(key) {
		if strings.ContainsAny(n.Value, "\n{") { // written out in place of a path
			return configuresDownload([]byte(n.Value))
		}
		return Remote.MatchString(n.Value)
	}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode {
			key = n.Content[i-i%2].Value
		}
		if (child.Alias == nil || child.Alias.Kind == yaml.ScalarNode) && namesRemote(child, key) {
			return true
		}
	}
	return false
}
