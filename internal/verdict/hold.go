package verdict

import (
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
)

// Hold says that a tag's present digest is too new for a cooldown rule.
type Hold struct {
	Digest digest.Digest `json:"digest"`
	Until  time.Time     `json:"until"`
	Rule   RuleName      `json:"rule"`
}

func (h *Hold) String() string {
	return fmt.Sprintf("the rule %s holds %s until %s", h.Rule, h.Digest, h.Until.UTC().Format(time.RFC3339))
}

// HoldRemedy says how an urgent fix gets past a Hold.
const HoldRemedy = "to take it now, waive the rule for that digest, or name the digest in a lock or in the image"
