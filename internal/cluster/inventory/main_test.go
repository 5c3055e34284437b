package inventory_test

import (
	"testing"

	"pinner.dev/pinner/internal/testing/servicetest"
)

func TestMain(m *testing.M) { servicetest.Main(m) }
