// Command rulesetcrd prints the ImageRuleSet CRD, whose spec is the lists and the signers of the policy's schema.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

const frame = `# Written by "make manifests", from policy.schema.json.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagerulesets.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names: {kind: ImageRuleSet, listKind: ImageRuleSetList, plural: imagerulesets, singular: imageruleset}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Problem, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A piece of pinner's policy.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                lastGood: {description: The last spec that was in force. It stays so while the present one is broken., type: string}
                conditions:
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, maxLength: 64}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 64}
                      message: {type: string, maxLength: 4096}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
            spec:
              description: >-
                What the set adds. In pinner's namespace that is for the whole cluster. Elsewhere it is for the set's own namespace,
                and only signers, verify, imageRules, cooldown, deniedDigests and forbiddenTags may be given. No file can be named.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
`

// schema is the part of JSON Schema that a CRD takes and kubectl explain shows. pinner checks the rest.
type schema struct {
	Description string             `json:"description,omitempty"`
	Type        json.RawMessage    `json:"type,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Values      json.RawMessage    `json:"additionalProperties,omitempty"`
	// KeepsUnknown lets pinner refuse a misspelt key, which the API server would drop in silence.
	KeepsUnknown bool `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
}

func (s *schema) is(kind string) bool { return string(s.Type) == strconv.Quote(kind) }

// structural returns s with its references filled in from root.
func (s schema) structural(root *schema) *schema {
	if s.Ref != "" {
		target := root
		for _, step := range strings.Split(strings.ReplaceAll(s.Ref, "/properties/", "/"), "/")[1:] {
			target = cmp.Or(target.Properties[step], target.Items)
		}
		s = *target
	}
	if !bytes.HasPrefix(s.Type, []byte(`"`)) {
		s.Type = nil
	}
	s.KeepsUnknown, s.Properties = s.Type == nil || s.Properties != nil, maps.Clone(s.Properties)
	for name, property := range s.Properties {
		s.Properties[name] = property.structural(root)
	}
	if s.Items != nil {
		s.Items = s.Items.structural(root)
	}
	var values schema
	isMap := json.Unmarshal(s.Values, &values) == nil
	if s.Values = nil; isMap {
		s.Values, _ = json.Marshal(values.structural(root)) // it has just been parsed
	}
	return &s
}

// keepLists reports whether any is left.
func (s *schema) keepLists() bool {
	maps.DeleteFunc(s.Properties, func(name string, p *schema) bool {
		return name == "actions" || name != "signers" && !p.is("array") && !p.keepLists()
	})
	return len(s.Properties) > 0
}

func main() {
	root := new(schema)
	if err := json.NewDecoder(os.Stdin).Decode(root); err != nil {
		log.Fatal(err)
	}
	spec := root.structural(root)
	spec.keepLists()
	fmt.Print(frame)
	for _, name := range slices.Sorted(maps.Keys(spec.Properties)) {
		text, _ := json.Marshal(spec.Properties[name]) // it has just been parsed
		fmt.Printf("%16s%s: %s\n", "", name, text)
	}
}
