package workload

import (
	"errors"
	"fmt"
	"unicode/utf8"

	legacy "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/image"
)

// Review is an AdmissionReview of either version: the two do not differ in what
// pinner reads.
type Review struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Request    *Request `json:"request"`
}

// DecodeReview reads and checks an AdmissionReview. Like the API server, and
// unlike encoding/json, it matches keys in their exact case.
func DecodeReview(body []byte) (*Review, error) {
	if err := reviewShape.check(body); err != nil {
		return nil, unreadable("an AdmissionReview", err)
	}
	review := new(Review)
	if err := json.Unmarshal(body, review, optionsFor(body)); err != nil {
		foreign, ok := decodeForeign(body)
		if !ok {
			return nil, unreadable("an AdmissionReview", err)
		}
		review = foreign
	}
	if err := review.check(); err != nil {
		return review, err
	}
	req := review.Request
	if kind, ok := req.Workload(); ok && kind != Pod && req.Operation == admissionv1.Update {
		req.Template, req.OldTemplate = fingerprints(body)
	}
	return review, nil
}

// Both read a repeated key as the API server's own decoder does. None is ever
// sent, and looking for one doubles the time of decoding and holds every key.
var (
	unchecked = json.JoinOptions(jsontext.AllowDuplicateNames(true), legacy.MergeWithLegacySemantics(true))
	validUTF8 = json.JoinOptions(unchecked, jsontext.AllowInvalidUTF8(true))
)

// Decode reads a stored object as the API server does, and refuses one past MaxItems.
func Decode[T any](text []byte, object *T) error {
	if err := storedShape.check(text); err != nil {
		return err
	}
	return json.Unmarshal(text, object, validUTF8)
}

// optionsFor checks the encoding in one pass, which is faster than string by
// string. If that fails, the decoder checks it again and names the place.
func optionsFor(body []byte) json.Options {
	if utf8.Valid(body) {
		return validUTF8
	}
	return unchecked
}

// unreadable words a failure to read a body. The JSON library repeats a key in
// full, so its text is cut short.
func unreadable(what string, err error) error {
	if errors.Is(err, ErrTooMany) {
		return err
	}
	return fmt.Errorf("the body is not %s: %.512s", what, err.Error())
}

// decodeForeign reads the review of a kind that is none of pinner's business,
// whose fields need not have the types of a workload's.
func decodeForeign(body []byte) (*Review, bool) {
	var envelope struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Request    Header `json:"request"`
	}
	if json.Unmarshal(body, &envelope, optionsFor(body)) != nil {
		return nil, false
	}
	_, isWorkload := envelope.Request.Workload()
	return &Review{envelope.APIVersion, envelope.Kind, &Request{Header: envelope.Request}}, !isWorkload
}

func (r *Review) check() error {
	switch {
	case r.Kind != "AdmissionReview":
		return fmt.Errorf("kind is %s, not AdmissionReview", image.Quote(r.Kind))
	case r.APIVersion != "admission.k8s.io/v1" && r.APIVersion != "admission.k8s.io/v1beta1":
		return fmt.Errorf("apiVersion is %s, not admission.k8s.io/v1 or admission.k8s.io/v1beta1", image.Quote(r.APIVersion))
	case r.Request == nil:
		return errors.New("request is missing")
	case r.Request.UID == "":
		return errors.New("request.uid is missing")
	case r.Request.Kind.Kind == "":
		return errors.New("request.kind is missing")
	}
	switch r.Request.Operation {
	case admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect:
	default:
		return fmt.Errorf("request.operation is %s, not CREATE, UPDATE, DELETE or CONNECT", image.Quote(string(r.Request.Operation)))
	}
	_, isWorkload := r.Request.Workload()
	switch {
	case isWorkload && r.Request.Object == nil:
		return errors.New("request.object is missing")
	case isWorkload && r.Request.Operation == admissionv1.Update && r.Request.OldObject == nil:
		return errors.New("request.oldObject is missing from an UPDATE")
	}
	return nil
}
