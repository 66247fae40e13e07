package cli

import (
	"encoding/json"
	"fmt"
	"os"
)

// PrintJSON prints a value as one line.
func PrintJSON(value any) error { return json.NewEncoder(os.Stdout).Encode(value) }

// PrintField prints one line of a two-column report.
func PrintField(name, format string, args ...any) {
	fmt.Printf("%-12s%s\n", name, fmt.Sprintf(format, args...))
}
