package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the container image has no zone files

	"github.com/robfig/cron/v3"

	"pinner.dev/pinner/internal/image"
)

// FollowKey holds the FollowRules.
const FollowKey Key = "follow"

// FollowRule has the leader refresh a workload whose tag or lock names another digest.
type FollowRule struct {
	Scope
	// Window is nil for any time.
	Window *Window `json:"window,omitzero"`
}

// Window opens at each time of Cron, and stays open for For.
type Window struct {
	Cron     Cron     `json:"cron"`
	For      Duration `json:"for"`
	TimeZone TimeZone `json:"timeZone,omitzero"`
}

func (w *Window) check() error {
	if w.Cron.schedule == nil || w.For == 0 {
		return errors.New(`give cron and for, as in {cron: "0 9 * * 1-4", for: 6h}`)
	}
	return nil
}

// NextOpen is now while the window is open, and else when it opens. A nil Window is always open.
func (w *Window) NextOpen(now time.Time) time.Time {
	if w == nil {
		return now
	}
	from := now.Add(-time.Duration(w.For)).UTC()
	if w.TimeZone.location != nil {
		from = from.In(w.TimeZone.location)
	}
	if opens := w.Cron.schedule.Next(from); opens.After(now) {
		return opens
	}
	return now
}

// Cron is a schedule of five fields, as a CronJob has.
type Cron struct {
	text     string
	schedule cron.Schedule
}

// MarshalText gives the text as it was written.
func (c Cron) MarshalText() ([]byte, error) { return []byte(c.text), nil }

// UnmarshalText refuses a date that never comes.
func (c *Cron) UnmarshalText(text []byte) (err error) {
	if c.text = string(text); strings.Contains(c.text, "=") {
		return errors.New("a schedule takes no time zone; give that as timeZone")
	}
	if c.schedule, err = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(c.text); err != nil {
		return fmt.Errorf(`%s is not a schedule such as "0 9 * * 1-4": %w`, image.Quote(c.text), err)
	} else if c.schedule.Next(time.Now()).IsZero() {
		return fmt.Errorf("the schedule %s names a day that never comes", image.Quote(c.text))
	}
	return nil
}

// TimeZone is a name of the IANA database. The zero TimeZone is UTC.
type TimeZone struct{ location *time.Location }

// MarshalText gives the name.
func (z TimeZone) MarshalText() ([]byte, error) { return []byte(z.location.String()), nil }

// UnmarshalText refuses Local, which differs between machines.
func (z *TimeZone) UnmarshalText(text []byte) (err error) {
	if z.location, err = time.LoadLocation(string(text)); err != nil || z.location == time.Local {
		return fmt.Errorf("%s is not a time zone such as Europe/Berlin or UTC; the letter case counts", image.Quote(string(text)))
	}
	return nil
}

// Following is what the follow rules say of one image.
type Following struct {
	// Rule is nil if none covers the image. It is advisory only if all that do are.
	Rule *ScopedRule
	// Opens is the present, or else the time when the first of their windows opens.
	Opens time.Time
}

// Following passes over the rules that are waived.
func (r *Rules) Following(ref image.Ref, now time.Time) (f Following) {
	for _, rule := range r.Policy.Scoped(FollowKey) {
		if !r.Covers(rule, ref) || r.Waiver(rule.Name, "", ref, now) != nil {
			continue
		}
		opens := r.Policy.Follow[rule.Index].Window.NextOpen(now)
		if f.Rule == nil || f.Rule.IsAdvisory() || !rule.IsAdvisory() && opens.Before(f.Opens) {
			f = Following{rule, opens}
		}
	}
	return f
}
