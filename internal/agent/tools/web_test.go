package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/agent/agenttest"
)

func startServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func formatFetchInput(url string) string { return fmt.Sprintf(`{"url": %q}`, url) }

func TestFetch_ContentTypesAndErrors(t *testing.T) {
	pages := map[string][2]string{
		"/html":  {"text/html", "<html><script>hidden()</script><h1>Title</h1><p>a &amp; b</p></html>"},
		"/gbk":   {"text/html", "<meta charset=gbk><p>\xc4\xe3\xba\xc3</p>"},
		"/json":  {"application/json", strings.Repeat(" ", 2000) + `{"a": "你好 <b>"}`},
		"/image": {"image/png", "\x89PNG\r\n\x1a\n\x00"},
		"/long":  {"text/plain", strings.Repeat("x", 2*maxPageBytes)},
	}
	site := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if page, found := pages[r.URL.Path]; found {
			w.Header().Set("Content-Type", page[0])
			fmt.Fprint(w, page[1])
		} else if r.URL.Path == "/loop" {
			http.Redirect(w, r, "/loop", http.StatusFound)
		} else {
			http.NotFound(w, r)
		}
	})
	f := newFixture(t, "", nil)
	for path, want := range map[string][]string{
		"/html": {"Title", "a & b", "!hidden", "!<"}, "/gbk": {"你好"}, "/json": {"你好 <b>"}, "/image": {"image/png, not text"},
		"/long": {"more bytes]"}, "/loop": {"more than 10 redirects"}, "/absent": {"error: the server answered 404"},
	} {
		f.assertOutput(gate.Owner, "web_fetch", formatFetchInput(site.URL+path), want...)
	}
	f.assertOutput(gate.Owner, "web_fetch", formatFetchInput("file:///a"), "must start with http")
}

func TestFetch_PrivateAddressRequiresOwner(t *testing.T) {
	var privateRequestCount atomic.Int32
	privateServer := startServer(t, func(http.ResponseWriter, *http.Request) { privateRequestCount.Add(1) })
	localhostURL := strings.Replace(privateServer.URL, "127.0.0.1", "localhost", 1)
	publicServer := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if destination := r.FormValue("to"); destination != "" {
			http.Redirect(w, r, destination, http.StatusFound)
		}
		fmt.Fprint(w, "public")
	})
	f := newFixture(t, "", nil)
	f.assertOutput(gate.Collaborator, "web_fetch", formatFetchInput(privateServer.URL), "only an owner may fetch")
	f.assertOutput(gate.Collaborator, "web_fetch", formatFetchInput(localhostURL), "only an owner may fetch")

	f.tools = []gatehouse.Tool{newFetchTool(f.Guard, func(destination netip.AddrPort) bool {
		return destination.String() == publicServer.Listener.Addr().String()
	})}
	f.assertOutput(gate.Collaborator, "web_fetch", formatFetchInput(publicServer.URL+"?to=/"), "public")
	f.assertOutput(gate.Collaborator, "web_fetch", formatFetchInput(publicServer.URL+"?to="+privateServer.URL), "only an owner may fetch")

	f = newFixture(t, "egress: {deny: [localhost]}", nil)
	f.assertOutput(gate.Owner, "web_fetch", formatFetchInput(publicServer.URL+"?to="+localhostURL), "was not followed", "[egress-denied]")
	if privateRequestCount.Load() != 0 {
		t.Error("the private server received a request")
	}
}

// The test only classifies these addresses; it opens no connection.
func TestIsPublicAddress_ReservedRanges(t *testing.T) {
	for want, list := range map[bool]string{
		true:  "203.0.113.7 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2001:db8::1",
		false: "127.0.0.2 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.100.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1%eth0 fd00::1 64:ff9b::10.0.0.1 2002:a00:1::",
	} {
		for text := range strings.FieldsSeq(list) {
			if isPublicAddress(netip.AddrPortFrom(netip.MustParseAddr(text), 80)) != want {
				t.Errorf("%s: want %v", text, want)
			}
		}
	}
}

func TestWeather_GeocodingAndErrors(t *testing.T) {
	service := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path + " " + r.FormValue("name") + r.FormValue("language") + r.FormValue("latitude") {
		case "/v1/search Parisen":
			fmt.Fprint(w, `{"results": [{"name": "Paris", "country": "France", "latitude": 48.85}, {"name": "Paris", "admin1": "Texas", "country_code": "US", "latitude": 33.66}]}`)
		case "/v1/search 杭州zh":
			fmt.Fprint(w, `{"results": [{"name": "杭州", "latitude": 33.66}]}`)
		case "/v1/forecast 33.66":
			fmt.Fprint(w, `{"current": {"temperature_2m": -1.5, "relative_humidity_2m": 80, "wind_speed_10m": null, "weather_code": 71},
				"daily": {"time": ["2027-01-02"], "weather_code": [0], "temperature_2m_min": [-4], "temperature_2m_max": [2.5]}}`)
		case "/v1/forecast 48.85":
			http.Error(w, `{"error": true, "reason": "Too many"}`, http.StatusTooManyRequests)
		default:
			fmt.Fprint(w, `{}`)
		}
	})
	f := newFixture(t, "egress: {deny: [127.0.0.1]}", nil)
	f.tools = []gatehouse.Tool{newWeatherTool(service.URL + "/")}
	for city, want := range map[string]string{
		"Paris, texas": "Paris, Texas: light snow, -1.5 °C, humidity 80%, wind ? km/h\n2027-01-02: clear, -4 to 2.5 °C",
		"杭州":           "杭州: light snow", "Paris": "429 Too Many Requests: Too many", "Paris, Peru": "there are: Paris, France; Paris, Texas", "a&name=Paris": "no location is named",
	} {
		f.assertOutput(gate.Guest, "get_weather", fmt.Sprintf(`{"city": %q}`, city), want)
	}
	agenttest.AssertContains(t, f.runGuarded(gate.Guest, "get_weather", `{"city": "杭州"}`).Text, "[egress-denied]")
}
