// Package ruleset reads the ImageRuleSets of a cluster, and adds them to a policy.
//
// A set that is broken keeps its last good content, which the leader copies into its status so that a
// new replica has it too. The platform's sets make one policy. A team's are added to that for its namespace alone.
package ruleset
