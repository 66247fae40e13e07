// Command diskann-serve serves indexes over a subset of Qdrant's REST API.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"

	"example.com/diskann/internal/cli"
	"example.com/diskann/internal/server"
)

type command struct {
	Dirs   []string `arg:"" name:"index-dir" help:"Index folders. Each is a collection under its folder's name."`
	Listen string   `default:"127.0.0.1:6333" help:"Address to listen on."`
	NoAuth bool     `help:"Allow an address that is not loopback. Anyone who can reach it can search."`
	cli.OpenFlags
}

func main() {
	cli.Main("diskann-serve", "Serve indexes over a subset of Qdrant's REST API.", &command{})
}

func (c *command) Run(ctx context.Context) error {
	address, err := c.address()
	if err != nil {
		return err
	}
	dirs, err := byName(c.Dirs)
	if err != nil {
		return err
	}
	collections := map[string]server.Index{}
	for name, dir := range dirs {
		index, err := c.Open(dir)
		if err != nil {
			return err
		}
		defer index.Close()
		collections[name] = index
		info := index.Info()
		slog.Info("opened", "collection", name, "rows", info.Rows, "dim", info.Dim, "metric", info.Metric, "io", info.IO)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	slog.Info("listening on http://" + listener.Addr().String())
	return server.Serve(ctx, listener, server.New(collections, server.Options{AnyHost: !address.IP.IsLoopback()}))
}

func (c *command) address() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if !address.IP.IsLoopback() && !c.NoAuth {
		return nil, fmt.Errorf("--listen %s is not a loopback address, and the server has no authentication; "+
			"--no-auth serves anyone who can reach it", c.Listen)
	}
	return address, nil
}

// byName maps collection names to folders.
func byName(dirs []string) (map[string]string, error) {
	named := map[string]string{}
	for _, dir := range dirs {
		absolute, err := filepath.Abs(dir) // so that "." has a name
		if err != nil {
			return nil, err
		}
		name := filepath.Base(absolute)
		if other, taken := named[name]; taken {
			return nil, fmt.Errorf("%s and %s would both be the collection %q", other, dir, name)
		}
		named[name] = dir
	}
	return named, nil
}
