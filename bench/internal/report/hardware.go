package report

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// Hardware describes this machine, as far as it tells.
func Hardware(cores int) string {
	parts := []string{fmt.Sprintf("%d cores of %s (%s, family %d, model %d)",
		cores, cpuid.CPU.BrandName, runtime.GOARCH, cpuid.CPU.Family, cpuid.CPU.Model)}
	if text, err := os.ReadFile("/proc/meminfo"); err == nil {
		var kibibytes float64
		if _, err := fmt.Sscanf(string(text), "MemTotal: %f", &kibibytes); err == nil {
			parts = append(parts, fmt.Sprintf("%.0f GiB of RAM", kibibytes/(1<<20)))
		}
	}
	if release, err := os.ReadFile("/proc/sys/kernel/osrelease"); err == nil {
		parts = append(parts, "Linux "+strings.TrimSpace(string(release)))
	}
	return strings.Join(append(parts, runtime.Version()), ", ")
}
