package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/k3a/html2text"
	"golang.org/x/net/html/charset"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
)

const (
	// fetchTimeout covers a slow site, including its redirects.
	fetchTimeout = 30 * time.Second
	// maxPageBytes is enough markup for [maxOutputBytes] of text.
	maxPageBytes = 2 << 20
	maxRedirects = 10
)

type fetchInput struct {
	URL string `json:"url" jsonschema:"An http or https address."`
}

// newFetchTool restricts non-owners to destinations that isAllowed accepts. The check runs on
// the socket address, so neither DNS nor a redirect bypasses it.
func newFetchTool(guard *gatehouse.Guard, isAllowed func(netip.AddrPort) bool) gatehouse.Tool {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if destination, err := netip.ParseAddrPort(address); err != nil || !isAllowed(destination) {
			return errors.New("only an owner may fetch from a loopback or private address")
		}
		return nil
	}}
	// No proxy is configured, because the dialer would then check the proxy's address.
	restrictedTransport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, ForceAttemptHTTP2: true}

	return defineTool(gatehouse.Tool{Name: "web_fetch", Description: "Fetch a web page or a text file, and return its text."},
		func(ctx context.Context, call gate.Call, input fetchInput) (string, error) {
			client := http.Client{Transport: restrictedTransport, Timeout: fetchTimeout, CheckRedirect: func(redirect *http.Request, via []*http.Request) error {
				if len(via) > maxRedirects {
					return fmt.Errorf("more than %d redirects", maxRedirects)
				}
				return checkRedirect(guard, call, redirect)
			}}
			if call.Caller.Role == gate.Owner {
				client.Transport = http.DefaultTransport
			}
			response, err := sendGet(ctx, &client, input.URL)
			if err != nil {
				return "", err
			}
			defer response.Body.Close()
			text, err := extractPageText(response)
			if len(text) > maxOutputBytes {
				text, err = maskBeforeCut(ctx, guard, call, text)
			}
			if response.StatusCode >= http.StatusBadRequest {
				err = fmt.Errorf("the server answered %s", response.Status)
			}
			return truncateBytes(text, maxOutputBytes), err
		})
}

func sendGet(ctx context.Context, client *http.Client, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New("the address must start with http:// or https://")
	}
	request.Header.Set("User-Agent", "gatehouse-agent")
	return client.Do(request)
}

// checkRedirect submits the redirect's URL to the guard, which has checked only the original
// URL.
func checkRedirect(guard *gatehouse.Guard, call gate.Call, redirect *http.Request) error {
	call.Input, _ = json.Marshal(fetchInput{redirect.URL.String()}) // strings always marshal
	call.Conversation = ""                                          // exclude the redirect from repetition counts
	if d := guard.Check(redirect.Context(), call); !d.Allowed() {
		return fmt.Errorf("the redirect to this address was not followed\n%s", d.Message())
	}
	return nil
}

func extractPageText(response *http.Response) (string, error) {
	data, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	if err != nil {
		return "", err
	}
	contentType := response.Header.Get("Content-Type")
	mediaType, _, _ := mime.ParseMediaType(contentType) // an invalid header falls back to content detection
	detectedType := http.DetectContentType(data)
	if !strings.HasPrefix(detectedType, "text/") {
		return "", fmt.Errorf("the content is %s, not text", detectedType)
	}
	isHTML := strings.Contains(mediaType, "html") || mediaType == "" && strings.HasPrefix(detectedType, "text/html")
	// Without a declared charset, DetermineEncoding defaults to windows-1252. Assume UTF-8
	// instead.
	if encoding, name, isCertain := charset.DetermineEncoding(data, contentType); isCertain || name != "windows-1252" {
		if data, err = encoding.NewDecoder().Bytes(data); err != nil {
			return "", err
		}
	}
	if isHTML {
		return html2text.HTML2TextWithOptions(string(data), html2text.WithUnixLineBreaks(), html2text.WithLinksInnerText(), html2text.WithListSupport()), nil
	}
	return string(data), nil
}

// isPublicAddress reports whether destination is a public Internet address.
func isPublicAddress(destination netip.AddrPort) bool {
	address := destination.Addr().Unmap().WithZone("")
	inPrefix := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	switch {
	case inPrefix("64:ff9b::/96"): // NAT64 embeds an IPv4 address
		return isPublicAddress(netip.AddrPortFrom(netip.AddrFrom4([4]byte(address.AsSlice()[12:])), destination.Port()))
	case address.Is6() && !inPrefix("2000::/3"):
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc([]string{
		"0.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"100.64.0.0/10",          // carrier-grade NAT, overlay networks and Alibaba Cloud's metadata
		"168.63.129.16/32",       // Azure's host
		"2001::/32", "2002::/16", // tunnels to IPv4
	}, inPrefix)
}
