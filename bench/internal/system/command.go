package system

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// Run runs a command and decodes the JSON that it prints into reply, unless that is nil.
// An error carries the end of the command's own messages.
func Run(cmd *exec.Cmd, reply any) error {
	var output bytes.Buffer
	messages := new(tail)
	cmd.Stdout, cmd.Stderr = &output, messages
	err := cmd.Run()
	if err == nil && reply != nil {
		err = json.Unmarshal(output.Bytes(), reply)
	}
	return messages.explain(cmd, err)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 2000
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

func (t *tail) explain(cmd *exec.Cmd, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", cmd, err, strings.TrimSpace(string(*t)))
}

// Arguments formats values as the arguments of a command.
func Arguments(values ...any) []string {
	args := make([]string, len(values))
	for i, value := range values {
		args[i] = fmt.Sprint(value)
	}
	return args
}
