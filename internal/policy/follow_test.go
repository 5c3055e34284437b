package policy_test

import (
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/policy"
)

func TestAWindowOpensInItsTimeZone(t *testing.T) {
	file, err := policy.Parse([]byte(`follow: [{images: ["*"], window: {cron: "0 9 * * 1,2,3,4", for: 6h, timeZone: Europe/Berlin}}]`))
	if err != nil {
		t.Fatal(err)
	}
	for now, want := range map[string]string{
		"2027-01-04T07:59:59Z": "2027-01-04T08:00:00Z",
		"2027-01-04T08:00:00Z": "2027-01-04T08:00:00Z",
		"2027-01-04T13:59:59Z": "2027-01-04T13:59:59Z",
		"2027-01-04T14:00:00Z": "2027-01-05T08:00:00Z",
		"2027-03-26T10:00:00Z": "2027-03-29T07:00:00Z", // over a weekend, into summer time
	} {
		at, _ := time.Parse(time.RFC3339, now)
		if got := file.Follow[0].Window.NextOpen(at).UTC().Format(time.RFC3339); got != want {
			t.Errorf("at %s it opens at %s, not %s", now, got, want)
		}
	}
}

func TestMistakesInFollowAndCooldownAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`cooldown: [{images: ["*"]}]`:                                                       "age is missing",
		`cooldown: [{images: ["*"], age: 3}]`:                                               "not a duration",
		`cooldown: [{age: 3d}]`:                                                             "images must list",
		`follow: [{images: ["*"], window: }]`:                                               "the value is missing",
		`follow: [{images: ["*"], window: {cron: "0 9 * * *"}}]`:                            "give cron and for",
		`follow: [{images: ["*"], window: {cron: "0 9 * *", for: 1h}}]`:                     "not a schedule",
		`follow: [{images: ["*"], window: {cron: "TZ=UTC", for: 1h}}]`:                      "takes no time zone",
		`follow: [{images: ["*"], window: {cron: "0 9 30 2 *", for: 1h}}]`:                  "never comes",
		`follow: [{images: ["*"], window: {cron: "0 9 * * *", for: 1h, timeZone: Local}}]`:  "not a time zone",
		`follow: [{images: ["*"], window: {cron: "0 9 * * *", for: 1h, timeZone: Berlin}}]`: "not a time zone",
	} {
		if _, err := policy.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
