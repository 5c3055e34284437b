package backstop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

// CEL has no local names, so each step of image.Parse is a variable that maps
// the list of the step before.
const (
	changedContainers = `(oldObject != null && object.spec.?%[1]s == oldObject.spec.?%[1]s ? [] : object.spec.?%[1]s.orValue([])
  .filter(c, oldObject == null || !oldObject.spec.?%[1]s.orValue([]).exists(o, o.name == c.name && o.image == c.image)))
  .map(c, {'place': '%[2]s "' + string(c.name) + '"', 'written': string(c.image)})`
	// Volumes cannot change.
	newVolumes = `(oldObject != null ? [] : object.spec.?volumes.orValue([]).filter(v, has(v.image)))
  .map(v, {'place': 'volume "' + string(v.name) + '"', 'written': string(v.image.reference)})`
	splitOff = `variables.changed.map(i, {'place': i.place, 'written': i.written,
  'name': i.written.split('@')[0], 'tag': i.written.split('@')[0].find(':[^:/]*$'), 'digest': i.written.find('(?s)@.*')})`
	findHost = `variables.split.map(i, {'place': i.place, 'written': i.written, 'tag': i.tag, 'digest': i.digest,
  'name': i.name.substring(0, size(i.name) - size(i.tag)), 'host': i.name.lowerAscii().find('^([^/]*[.:][^/]*|localhost)/')})`
	qualify = `variables.hosted.map(i, {'place': i.place, 'written': i.written, 'tag': i.tag, 'digest': i.digest,
  'host': i.host in %s ? 'docker.io/' : i.host, 'path': i.name.substring(size(i.host))})`
	addLibrary = `variables.qualified.map(i, {'place': i.place, 'written': i.written, 'tag': i.tag, 'digest': i.digest, 'host': i.host,
  'path': i.host == 'docker.io/' && !i.path.contains('/') ? 'library/' + i.path : i.path})`
	// name is empty for a reference that does not parse.
	check = `variables.official.map(i, {'place': i.place, 'written': i.written, 'digest': i.digest,
  'tag': i.tag == '' ? 'latest' : i.tag.substring(1),
  'name': !i.written.matches('^(sha256:[0-9a-f]+|[0-9a-f]{64})$')
    && i.host.matches(r'^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*|\[[0-9a-f:]+\])(:[0-9]{1,5})?/$')
    && size(i.host) - size(i.host.find('(:[0-9]+)?/$')) <= 253
    && i.host.findAll(':[0-9]+/$').all(p, int(p.substring(1, size(p) - 1)) >= 1 && int(p.substring(1, size(p) - 1)) <= 65535)
    && i.path.matches('^[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*$') && size(i.path) <= 255
    && i.tag.matches(r'^(:\w[\w.-]{0,127})?$')
    && i.digest.matches('^(@(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?$') ? i.host + i.path : ''})`

	placeAndImage = `i.place + ', image "' + i.written + '"'`

	isMirrorPod = `object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
  && request.userInfo.username.startsWith('system:node:') && 'system:nodes' in request.userInfo.groups`
)

func variables(rules *policy.Rules, exceptions []policy.Exception) []admissionv1.Variable {
	changed := []string{
		fmt.Sprintf(changedContainers, "initContainers", "init container"),
		fmt.Sprintf(changedContainers, "containers", "container"),
		fmt.Sprintf(changedContainers, "ephemeralContainers", "ephemeral container"),
		newVolumes,
	}
	hub := []string{""}
	for _, alias := range image.DockerHubAliases() {
		hub = append(hub, alias+"/")
	}
	denied := deniedMaps(rules.Policy)
	return slices.Concat(denied, []admissionv1.Variable{
		{Name: "changed", Expression: strings.Join(changed, "\n+ ")},
		{Name: "split", Expression: splitOff},
		{Name: "hosted", Expression: findHost},
		{Name: "qualified", Expression: fmt.Sprintf(qualify, list(hub))},
		{Name: "official", Expression: addLibrary},
		{Name: "images", Expression: check},
		{Name: "findings", Expression: imageFindings(rules, exceptions, denied) + labelFindings(rules.Policy, exceptions)},
	})
}

// imageFindings is the verdict table, less the rows that need a lookup.
func imageFindings(rules *policy.Rules, exceptions []policy.Exception, denied []admissionv1.Variable) string {
	var rows strings.Builder
	fails := func(condition string, reason image.Reason, detail string) {
		condition += unlessWaived(reason, exceptions)
		subject := placeAndImage
		if reason == image.InvalidReference { // the text could be anything
			subject = "i.place"
		}
		fmt.Fprintf(&rows, "\n  %s ? %s + %q :", condition, subject, ": "+string(reason)+": "+detail)
	}
	except := func(effect policy.Effect, answer string) {
		if condition := anyCovers(exceptions, func(e policy.Exception) bool { return e.Effect == effect }); condition != "" {
			fmt.Fprintf(&rows, "\n  %s ? (%s '') :", condition, answer)
		}
	}
	var bans string
	for _, reasons := range denied {
		bans += fmt.Sprintf("\n  i.digest in variables.%[1]s ? %[2]s + %[3]q + variables.%[1]s[i.digest] + '; roll out another build' :",
			reasons.Name, placeAndImage, ": "+string(image.DeniedDigest)+": the policy denies this digest")
	}
	except(policy.Skip, bans)
	fails("i.name == ''", image.InvalidReference, "write [host/]path:tag or [host/]path:tag@sha256:digest")
	fails("!"+matches("i.name", rules.Allow), image.RegistryNotAllowed, policy.RegistryMessage+" are not allowed; use an allowed registry")
	rows.WriteString(bans + "\n  i.digest != '' ? '' :")
	if rules.ForbiddenTags.Match(image.DefaultTag) {
		fails("i.tag == 'latest'", image.ForbiddenTag, policy.LatestMessage+" (no tag means latest); use a version tag or a digest")
	}
	fails(matches("i.tag", rules.ForbiddenTags), image.ForbiddenTag, "the policy forbids this tag; use another tag or a digest")
	if hasDigestRule(rules) {
		except(policy.CheckOnly, "")
		fails("true", image.NotPinned, "pinner did not pin it; a warning on this request gives the cause, and if there is none, pinner is down")
	}
	return "variables.images.map(i," + rows.String() + " ''\n).filter(f, f != '')"
}

func labelFindings(p *policy.Policy, exceptions []policy.Exception) string {
	if len(p.RequiredLabels) == 0 {
		return ""
	}
	return fmt.Sprintf(`
+ %s.filter(key, oldObject == null && !object.metadata.?labels[?key].hasValue()%s)
  .map(key, '%s: the policy requires the label "' + key + '"; add it to the pod or its template')`,
		list(p.RequiredLabels), unlessWaived(image.MissingLabel, exceptions), image.MissingLabel)
}

// unlessWaived is a further condition for a finding, or is empty.
func unlessWaived(reason image.Reason, exceptions []policy.Exception) string {
	if waived := anyCovers(exceptions, func(e policy.Exception) bool { return e.Waives("", reason) }); waived != "" {
		return " && !(" + waived + ")"
	}
	return ""
}

// anyCovers is one flat condition for the exceptions that count, as CEL nests no deeper than 250. It is empty if none does.
func anyCovers(exceptions []policy.Exception, counts func(policy.Exception) bool) string {
	var conditions []string
	for _, e := range exceptions {
		if counts(e) {
			conditions = append(conditions, covers(e))
		}
	}
	return strings.Join(conditions, "\n  || ")
}

func covers(e policy.Exception) string {
	var conditions []string
	if e.Namespaces != nil {
		conditions = append(conditions, inNamespaces(e.Namespaces))
	}
	if e.Images != nil {
		conditions = append(conditions, matches("i.name", e.Images))
	}
	if e.Digests != nil {
		conditions = append(conditions, "i.digest.replace('@', '') in "+list(e.Digests))
	}
	return strings.Join(conditions, " && ")
}

func inNamespaces(globs policy.Namespaces) string { return matches("request.namespace", globs) }

func breaksGlass(p *policy.Policy) string {
	return fmt.Sprintf("%s && object.metadata.?annotations[?%q].orValue('').trim() != ''", inNamespaces(p.BreakGlass.Namespaces), policy.BreakGlassAnnotation)
}

// matches, list and deniedMaps are the only ways by which the policy's text gets
// into an expression. Go's quoted strings are CEL's too.
func matches[T interface{ Regexp() string }](subject string, options []T) string {
	if len(options) == 0 {
		return "false"
	}
	alternatives := make([]string, len(options))
	for i, one := range options {
		alternatives[i] = one.Regexp()
	}
	return fmt.Sprintf("%s.matches(%q)", subject, "^("+strings.Join(alternatives, "|")+")$")
}

func list[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(string(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
