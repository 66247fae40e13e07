//go:build !linux

package memcap

import "errors"

func evict(string) error { return errors.ErrUnsupported }
