package server

import (
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// guard keeps web pages out of a server that has no authentication. A page's
// request either names another origin or, after DNS rebinding, another host.
func (s *server) guard(next http.Handler, opts Options) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !opts.AnyHost && !isLoopback(r.Host):
			s.fail(w, time.Now(), refuse(http.StatusForbidden, "the Host header must be localhost or a loopback address"))
		case origins.Check(r) != nil:
			s.fail(w, time.Now(), refuse(http.StatusForbidden, "requests from a web page on another origin are refused"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
