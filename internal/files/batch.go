package files

import (
	"context"
	"strings"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/files/parallel"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/verdict"
)

// use is one image of a file, and what the judge made of it.
type use struct {
	*formats.Image
	ruling *judge.Ruling
	// exemption is set if the webhooks admit the image's object whatever it names.
	exemption verdict.Exemption
}

// batch is the images that one question to the judge can cover.
type batch struct {
	question judge.Request
	uses     []*use
}

type batchKey struct {
	namespace, breakGlass            string
	isKubernetes, isOwned, hasDigest bool
}

// judgeAll returns the uses of each file. It asks in batches, so that a server gets few requests.
func (p Pinner) judgeAll(ctx context.Context, files []*formats.File) [][]*use {
	uses := make([][]*use, len(files))
	var batches []*batch
	byKey := map[batchKey]*batch{}
	for i, f := range files {
		for u, img := range f.Images() {
			if strings.TrimSpace(img.Written) == "" || !p.isChosen(img) {
				continue
			}
			reference := p.reference(img)
			key := batchKey{u.Namespace, u.BreakGlass, u.IsKubernetes, isOwnedTemplate(u), strings.Contains(reference, "@")}
			if byKey[key] == nil {
				byKey[key] = &batch{question: p.question(u, key.hasDigest)}
				batches = append(batches, byKey[key])
			}
			b, one := byKey[key], &use{Image: img}
			b.uses = append(b.uses, one)
			b.question.Images = append(b.question.Images, workload.Image{Written: reference})
			uses[i] = append(uses[i], one)
		}
	}
	verdicts := parallel.Map(parallelQuestions, batches, func(b *batch) judge.Verdict { return p.Judge.Decide(ctx, &b.question) })
	for i, judged := range verdicts {
		for j, u := range batches[i].uses {
			u.ruling, u.exemption = &judged.Rulings[j], judged.Exemption
		}
	}
	return uses
}

func (p Pinner) isChosen(img *formats.Image) bool {
	if len(p.Only) == 0 {
		return true
	}
	ref, problem := image.Parse(img.Written)
	return problem == nil && p.Only.Match(ref)
}

// reference is the image as it is written, or under Update without its digest. With no tag
// that means latest, so it also takes AnyTag.
func (p Pinner) reference(img *formats.Image) string {
	ref, problem := image.Parse(img.Written)
	if !p.Update && img.ForeignDigest == "" || problem != nil || !ref.IsPinned() {
		return img.Written
	}
	if tagged, hasTag := ref.Tagged(); hasTag {
		return tagged.String()
	}
	if p.AnyTag && img.TakesSuffix() {
		return ref.Name()
	}
	return img.Written
}

// question has no images yet.
func (p Pinner) question(u *formats.Unit, hasDigest bool) judge.Request {
	subject := p.Subject
	subject.Rules = subject.Rules.For(u.Namespace)
	if hasDigest { // it stays as it is, so no child is wanted
		subject.Platform = ""
	}
	question := questionOf(u, subject)
	question.Pinning = true
	question.AnyTag = p.AnyTag
	return question
}
