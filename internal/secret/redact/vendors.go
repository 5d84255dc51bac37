package redact

import "sync"

// A tokenFormat describes one kind of token. It is keyed on the prefix that the vendor assigns,
// and accepts any longer body, because vendors lengthen their tokens without notice.
type tokenFormat struct {
	name   string
	prefix string
	// minBodyLength is the minimum number of bytes after the prefix.
	minBodyLength int
	class         func(byte) bool
}

func isUpperOrDigit(c byte) bool { return isUpper(c) || isDigit(c) }
func isHex(c byte) bool          { return isDigit(c) || (c|0x20)-'a' < 6 }
func isBase64OrWord(c byte) bool { return isBase64(c) || isWord(c) }

// tokenFormats is searched in order. Each name has an example in vendors_test.go.
var tokenFormats = [...]tokenFormat{
	{"1password-token", "ops_eyJ", 40, isBase64OrWord},
	{"age-key", "AGE-SECRET-KEY-1", 50, isAlnum},
	{"alibaba-cloud-key", "LTAI", 16, isAlnum},
	{"anthropic-key", "sk-ant-", 30, isWord},
	{"api-key", "sk-", 20, isWord}, // OpenAI, DashScope, DeepSeek, OpenRouter
	{"artifactory-token", "AKCp", 60, isAlnum},
	{"artifactory-token", "cmVmdGtu", 50, isAlnum},
	{"atlassian-token", "ATATT3", 40, isBase64OrWord},
	{"atlassian-token", "ATCTT3", 40, isBase64OrWord},
	{"aws-access-key", "AKIA", 16, isUpperOrDigit},
	{"aws-access-key", "ASIA", 16, isUpperOrDigit},
	{"aws-bedrock-key", "ABSKQmVkcm9ja0FQSUtleS", 40, isBase64},
	{"brevo-key", "xkeysib-", 64, isWord},
	{"buildkite-token", "bkua_", 40, isAlnum},
	{"circleci-token", "CCIPAT_", 40, isWord},
	{"databricks-token", "dapi", 32, isHex},
	{"digitalocean-token", "dop_v1_", 60, isAlnum},
	{"digitalocean-token", "doo_v1_", 60, isAlnum},
	{"digitalocean-token", "dor_v1_", 60, isAlnum},
	{"docker-token", "dckr_pat_", 20, isWord},
	{"docker-token", "dckr_oat_", 20, isWord},
	{"doppler-token", "dp.pt.", 40, isAlnum},
	{"doppler-token", "dp.ct.", 40, isAlnum},
	{"doppler-token", "dp.sa.", 40, isAlnum},
	{"doppler-token", "dp.st.", 40, isWordOrDot},
	{"dynatrace-token", "dt0c01.", 80, isWordOrDot},
	{"figma-token", "figd_", 30, isWord},
	{"fly-token", "fm2_", 80, isBase64OrWord},
	{"fly-token", "fo1_", 40, isWord},
	{"gatehouse-token", "gatehouse_", 26, isUpperOrDigit},
	{"github-token", "ghp_", 20, isAlnum},
	{"github-token", "gho_", 20, isAlnum},
	{"github-token", "ghu_", 20, isAlnum},
	{"github-token", "ghr_", 20, isAlnum},
	{"github-token", "ghs_", 20, isWordOrDot},
	{"github-token", "github_pat_", 22, isWord},
	{"gitlab-token", "glpat-", 20, isWordOrDot},
	{"gitlab-token", "gloas-", 20, isWordOrDot},
	{"gitlab-token", "gldt-", 20, isWordOrDot},
	{"gitlab-token", "glrt-", 20, isWordOrDot},
	{"gitlab-token", "glrtr-", 20, isWordOrDot},
	{"gitlab-token", "glcbt-", 20, isWordOrDot},
	{"gitlab-token", "glptt-", 20, isWordOrDot},
	{"gitlab-token", "glft-", 20, isWordOrDot},
	{"gitlab-token", "glimt-", 20, isWordOrDot},
	{"gitlab-token", "glagent-", 20, isWordOrDot},
	{"gitlab-token", "glsoat-", 20, isWordOrDot},
	{"gitlab-token", "glffct-", 20, isWordOrDot},
	{"gitlab-token", "glwt-", 20, isWordOrDot},
	{"google-access-token", "ya29.", 20, isWordOrDot},
	{"google-api-key", "AIza", 30, isWord},
	{"google-client-secret", "GOCSPX-", 20, isWord},
	{"google-refresh-token", "1//", 40, isWord},
	{"grafana-token", "glsa_", 32, isWord},
	{"grafana-token", "glc_", 32, isBase64},
	{"groq-key", "gsk_", 40, isAlnum},
	{"heroku-token", "HRKU-", 36, isWord},
	{"hugging-face-token", "hf_", 30, isAlnum},
	{"jwt", "eyJ", 30, isWordOrDot},
	{"langsmith-key", "lsv2_", 40, isWord},
	{"linear-key", "lin_api_", 32, isAlnum},
	{"linear-key", "lin_oauth_", 32, isAlnum},
	{"mapbox-token", "sk.eyJ", 40, isWordOrDot},
	{"netlify-token", "nfp_", 36, isAlnum},
	{"new-relic-key", "NRAK-", 27, isAlnum},
	{"notion-token", "ntn_", 40, isAlnum},
	{"npm-token", "npm_", 30, isAlnum},
	{"perplexity-key", "pplx-", 40, isAlnum},
	{"pinecone-key", "pcsk_", 40, isWord},
	{"planetscale-token", "pscale_tkn_", 32, isWord},
	{"planetscale-token", "pscale_pw_", 32, isWord},
	{"planetscale-token", "pscale_oauth_", 32, isWord},
	{"posthog-key", "phx_", 40, isAlnum},
	{"postman-key", "PMAK-", 50, isWord},
	{"pulumi-token", "pul-", 40, isHex},
	{"pypi-token", "pypi-Ag", 40, isWord},
	{"render-key", "rnd_", 28, isAlnum},
	{"replicate-token", "r8_", 37, isAlnum},
	{"rubygems-key", "rubygems_", 40, isAlnum},
	{"sendgrid-key", "SG.", 60, isWordOrDot},
	{"sentry-token", "sntrys_", 40, isBase64OrWord},
	{"sentry-token", "sntrya_", 40, isAlnum},
	{"sentry-token", "sntryi_", 40, isAlnum},
	{"sentry-token", "sntryu_", 40, isAlnum},
	{"shopify-token", "shpat_", 32, isAlnum},
	{"shopify-token", "shpca_", 32, isAlnum},
	{"shopify-token", "shppa_", 32, isAlnum},
	{"shopify-token", "shpss_", 32, isAlnum},
	{"slack-token", "xoxe.", 20, isWord},
	{"slack-token", "xoxa-", 15, isWord},
	{"slack-token", "xoxb-", 15, isWord},
	{"slack-token", "xoxc-", 15, isWord},
	{"slack-token", "xoxd-", 15, func(c byte) bool { return isBase64OrWord(c) || c == '%' }},
	{"slack-token", "xoxe-", 15, isWord},
	{"slack-token", "xoxp-", 15, isWord},
	{"slack-token", "xoxr-", 15, isWord},
	{"slack-token", "xoxs-", 15, isWord},
	{"slack-token", "xapp-", 15, isWord},
	{"slack-token", "xwfp-", 15, isWord},
	{"sonarqube-token", "sqa_", 40, isHex},
	{"sonarqube-token", "sqp_", 40, isHex},
	{"sonarqube-token", "squ_", 40, isHex},
	{"square-token", "sq0atp-", 22, isWord},
	{"square-token", "sq0csp-", 40, isWord},
	{"stripe-key", "sk_live_", 16, isAlnum},
	{"stripe-key", "sk_test_", 16, isAlnum},
	{"stripe-key", "rk_live_", 16, isAlnum},
	{"stripe-key", "rk_test_", 16, isAlnum},
	{"stripe-webhook-secret", "whsec_", 24, isBase64},
	{"supabase-key", "sb_secret_", 20, isWord},
	{"supabase-key", "sbp_", 40, isWord},
	{"tailscale-key", "tskey-", 20, isWord},
	{"tavily-key", "tvly-", 30, isWord},
	{"telegram-token", "AA", 32, isWord},
	{"tencent-cloud-key", "AKID", 32, isAlnum},
	{"terraform-token", "atlasv1.", 60, isWord},
	{"vault-token", "hvs.", 24, isWord},
	{"vault-token", "hvb.", 24, isWord},
	{"vault-token", "hvr.", 24, isWord},
	{"vercel-token", "vcp_", 40, isAlnum},
	{"xai-key", "xai-", 40, isAlnum},
}

// A formatIndex finds tokenFormats by the start of their prefixes.
type formatIndex struct {
	byFirstByte [256][]*tokenFormat
	// secondBytes has bit c%64 set if a prefix has c after that first byte.
	secondBytes [256]uint64
}

var getFormatIndex = sync.OnceValue(func() *formatIndex {
	var index formatIndex
	for i := range tokenFormats {
		prefix := tokenFormats[i].prefix
		index.byFirstByte[prefix[0]] = append(index.byFirstByte[prefix[0]], &tokenFormats[i])
		index.secondBytes[prefix[0]] |= 1 << (prefix[1] % 64)
	}
	return &index
})
