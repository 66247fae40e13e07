package system

import (
	"context"
	"errors"
	"testing"
)

type fake struct {
	System
	folder        string
	codes, builds int
	failure       error
}

func (f *fake) Name() string   { return "fake" }
func (f *fake) Folder() string { return f.folder }
func (f *fake) CodeBytes() int { return f.codes }

func (f *fake) Build(context.Context) (Build, error) {
	f.builds++
	return Build{CodeBytes: f.codes, WallSeconds: float64(f.builds)}, f.failure
}

func TestEnsureKeepsAnIndexUntilAsked(t *testing.T) {
	f := &fake{folder: t.TempDir(), codes: 32, failure: errors.New("interrupted")}
	if _, err := Ensure(t.Context(), f, false); !errors.Is(err, f.failure) {
		t.Fatalf("got %v", err)
	}
	f.failure = nil
	for _, step := range []struct {
		rebuild bool
		want    float64
	}{{false, 2}, {false, 2}, {true, 3}} {
		if build, err := Ensure(t.Context(), f, step.rebuild); err != nil || build.WallSeconds != step.want {
			t.Errorf("%+v: got %+v, %v", step, build, err)
		}
	}
	f.codes = 16
	if _, err := Ensure(t.Context(), f, false); err == nil || f.builds != 3 {
		t.Errorf("another code size gave %v after %d builds", err, f.builds)
	}
}
