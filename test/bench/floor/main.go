//go:build e2e

// Floor is the cheapest honest webhook: it reads the body and returns a fixed reply. It imports
// only the standard library, so that its collector has no library's tables to go through.
//
//	floor ADDRESS CERT KEY
package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

const reply = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"%s","allowed":true%s}}`

var fixed = fmt.Appendf(nil, reply, "46c768d3-490b-4c64-8a67-dec352e5ce53", "")

// patches has one like pinner's for the benchmark's pod, and one that lacks the annotation.
var patches = map[string]string{
	"/patch":  patchWith(`,{"op":"add","path":"/metadata/annotations/example.com~1images","value":%[1]q}`),
	"/images": patchWith(""),
}

func patchWith(more string) string {
	return `,"patchType":"JSONPatch","patch":"` + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `[
	{"op":"replace","path":"/spec/initContainers/0/image","value":%[1]q},
	{"op":"replace","path":"/spec/containers/0/image","value":%[1]q},
	{"op":"replace","path":"/spec/containers/1/image","value":%[1]q}`+more+"]",
		fmt.Sprintf("registry.example/shop:1@sha256:%x", sha256.Sum256([]byte("shop"))))) + `"`
}

func main() {
	server := &http.Server{
		Addr:         os.Args[1],
		Handler:      http.HandlerFunc(answer),
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){},
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	log.Fatal(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
}

// answer serves wrk at "/". The other paths are for an API server, which wants its UID back.
func answer(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if req.URL.Path == "/" {
		_, _ = io.Copy(io.Discard, req.Body)
		_, _ = w.Write(fixed)
		return
	}
	body, _ := io.ReadAll(req.Body)
	_, uid, _ := bytes.Cut(body, []byte(`"uid":"`))
	_, _ = fmt.Fprintf(w, reply, uid[:36], patches[req.URL.Path])
}
