//go:build !amd64 && !arm64

package simd

func accelerated() []kernels { return nil }
