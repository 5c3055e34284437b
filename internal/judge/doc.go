// Package judge decides what becomes of an image.
//
// An entry point, such as /mutate or pinner check, describes what it has as a Request, and
// renders the Verdict. It decides nothing itself. The judge picks the policy's rules by the
// namespace's name and labels, and applies exemptions, rewrites and the rules on the
// reference. Three steps follow, and none calls back into an earlier one:
//
//  1. Choose a digest from the sources. Nothing is looked up for an image whose reference is refused.
//  2. Judge the digest by every rule that covers it and is not waived, unless its revision has just passed (passes.go).
//  3. Commit the revision's pins, if the pod will be admitted.
//
// A prediction is the first two steps. Entry points differ only in the Form of their images,
// and in whether they write the digests down. The rules are in package rules.
package judge
