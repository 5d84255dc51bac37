package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// isAllowedHost prevents DNS rebinding. That attack needs a host name, so an IP address, as
// probes and scrapers use, is allowed.
func (s *Server) isAllowedHost(host string) bool {
	hostname := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(hostname)
	return err == nil || strings.EqualFold(hostname, "localhost") || strings.EqualFold(hostname, s.options.URL.Hostname())
}

func (s *Server) isSameOrigin(origin string, r *http.Request) bool {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return strings.EqualFold(origin, s.options.URL.String()) || strings.EqualFold(origin, scheme+r.Host) && !s.isBehindTLSProxy(r)
}

// isBehindTLSProxy reports whether r reached the public host name through a proxy that
// terminated TLS.
func (s *Server) isBehindTLSProxy(r *http.Request) bool {
	return r.TLS == nil && s.options.URL.Scheme == "https" && strings.EqualFold(r.Host, s.options.URL.Host)
}
