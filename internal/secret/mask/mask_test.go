package mask_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
)

const (
	alnumAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// randomValue has the shape of a credential.
	randomValue = "Hq72kLm9" + "Xw4PzR1v"
	// mailerValue is the known secret MAILER. Every encoding escapes some of its bytes.
	mailerValue = `k9/Zr+w"<é> 7&Qx~?=\Lp2'$v`
)

func generateText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func newMasker() *mask.Masker {
	return mask.New([]known.Secret{
		{Name: "MAILER", Value: mailerValue, File: "/w/.env"},
		{Name: "PHRASE", Value: "correct-horse-battery"},
		{Name: "POSTGRES_PASSWORD", Value: "postgres"},
		{Name: "DUPLICATE", Value: "correct-horse-battery"},
	})
}

// parseCase returns the input and the expected output of a case in which «name|value» marks a
// secret, and § stands for randomValue.
func parseCase(annotated string) (text, want string) {
	for i, part := range strings.Split(strings.NewReplacer("»", "«", "§", randomValue).Replace(annotated), "«") {
		if name, value, _ := strings.Cut(part, "|"); i%2 == 1 {
			text, want = text+value, want+"[REDACTED:"+name+"]"
		} else {
			text, want = text+part, want+part
		}
	}
	return text, want
}

var secretCases = []string{
	// Known secrets.
	"a«PHRASE|correct-horse-battery»b «PHRASE|correct-horse-battery»«MAILER|" + mailerValue + "»",
	"api/.env:3:OTHER_TOKEN=«PHRASE|correct-horse-battery»\n",
	"«PHRASE|correct-\x1b[01;31m\x1b[Khorse\x1b[m\x1b[K-battery»\n",
	"image: postgres\nPOSTGRES_PASSWORD: «POSTGRES_PASSWORD|postgres»\nurl: postgres://postgres:«POSTGRES_PASSWORD|postgres»@db/postgres\n",
	// Name and value pairs.
	"env:\n- name: DB_PASSWORD\n  value: «DB_PASSWORD|§»\n- name: MODE\n  value: §\n",
	"    11\t- name: API_TOKEN\r\n    12\t  value: \"«API_TOKEN|§»\"\r\n",
	"[\n  {\n    \"name\": \"API_TOKEN\",\n    \"value\": \"«API_TOKEN|§»\"\n  }\n]",
	`{"ParameterKey":"DbPassword","ParameterValue":"«DbPassword|§»"}`,
	`<add key="SmtpPassword" value="«SmtpPassword|§»" />`, `{\"name\":\"DB_PASSWORD\",\n\"value\":\"«DB_PASSWORD|§»\"}`,
	"- name: DB_PASSWORD\n  value: «DB_PASSWORD|swordfish»\n",
	// YAML block scalars.
	"auth:\n  password: |\n    «password|§»\n  user: §\n", "api_key: >-\r\n  «api_key|§»\r\n  «api_key|§»\r\nnext: 1\r\n",
	// Connection strings.
	"dsn: root:«url-password|§»@tcp(db:3306)/app\n", "Driver={ODBC Driver 18};Uid=sa;Pwd=«Pwd|§»;Encrypt=yes", "Server=db;PWD={«PWD|§;x»};UID=sa",
	"host=db user=app password=«password|§» sslmode=require", "jdbc:mysql://db/app?user=a&password=«password|§»&ssl=true",
	"AccountName=a;AccountKey=«AccountKey|§/§==»;EndpointSuffix=core.windows.net", "postgresql://ro:«url-password|Wx7pQ2mz»@db/shop",
	"jdbc:oracle:thin:scott/«url-password|§»@db:1521/orcl",
	// Forms without an operator.
	"ENV DB_PASSWORD «DB_PASSWORD|§»\n", "define( 'DB_PASSWORD', '«DB_PASSWORD|§»' );", `define("NONCE_SALT", "«NONCE_SALT|§»");`,
	"Access key ID,Secret access key\r\n«aws-access-key|AK" + "IAQ7LM2XV9RT4BZ8KC»,«aws-secret-key|§/§+Tb8Nw1»\r\n",
	"HTTPError: 401 for Bearer «Authorization|§».", "Invalid header value b'token «Authorization|9f2c41d7e8b0a6355c1d9e7f»\\n'",
	"machine example.com login me password «password|§»\n", "<password>«password|§»</password>", "mysql -u root -p«password|§» app",
	// jq -C, docker inspect, docker compose config and helm get values.
	"  \x1b[1;34m\"password\"\x1b[0m\x1b[1;39m:\x1b[0m \x1b[0;32m\"«password|§»\"\x1b[0m\n",
	"\"Env\": [\n  \"POSTGRES_PASSWORD=«POSTGRES_PASSWORD|swordfish»\",\n  \"JIRA_PAT=«JIRA_PAT|§»\",\n  \"PATH=/bin\"\n]",
	"    environment:\n      MYSQL_ROOT_PASSWORD: «MYSQL_ROOT_PASSWORD|Summer2024!»\n      REDIS_PASSWORD: «REDIS_PASSWORD|swordfish»\n",
	"auth:\n  adminPassword: «adminPassword|hunter2»\n  rootPassword: «rootPassword|Tr0ub4dor&3»\n  secretKey: «secretKey|§»\n  existingSecret: db-auth\n",
	`"DB_PASSWORD=«DB_PASSWORD|SuperSecret2024»",`, "export DB_PASSWORD='«DB_PASSWORD|two words»'\n",
	// Formats.
	"GH_TOKEN=«GH_TOKEN|gh" + "p_§§» «github-token|gh" + "p_§§»",
	"-----BEGIN RSA " + "PRIVATE KEY-----\n«private-key|§§§§\n§§§§\nAb==»\n-----END RSA " + "PRIVATE KEY-----\n",
}

var nonSecretCases = []string{
	"privateKey: Uint8Array\n", "  password: Uint8Array\n", `"@inquirer/password": "^4.0.10"`, `"registry-auth-token": "5.0.2",`, `"csrf-token": "workspace:*"`,
	`"password": "Passwort"`, `"password": "Contraseña"`, `"password": "Mot de passe"`, `"password": "密码"`, `PASSWORD: "Wachtwoord",`,
	"existingSecret: postgres-credentials\n", "secret: tls-cert-v2\n", "cargo login && cargo fmt -p core2\n", "cargo fmt -p login -p tui\n",
	"find({ password: credentials?.password, token: session!.token })", `const RESET_PASSWORD = "auth/RESET_PASSWORD";`, `resetPassword: "/reset-password"`,
	`f"postgresql://{user}:{pw}@{host}/db"`, `"%s:%s@tcp(%s)/%s"`, "user:password@tcp(localhost:5555)/dbname", "https://user:pass@example.com",
	"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password\n", "- name: DB_PASSWORD\n- value: " + randomValue + "\n",
	"password: |\n  The password of the database.\n", "ENV TOKEN_FILE /run/secrets/token\n", "define('DB_PASSWORD', getenv('DB_PASSWORD'));",
	"Bearer authentication is described in RFC6750.", "Authorization: Bearer YOUR_ACCESS_TOKEN", "API_KEY=changeme\n", "psql -U postgres postgres\n",
	"PublicKeyToken=31bf3856ad364e35", `"signature": "` + randomValue + `"`, `password = "TestPassword123"`,
	"commit 3f786850e387550fdab836ed7e6dc881de23001b\n", "DB_PASSWORD=[REDACTED:DB_PASSWORD]\n", "token: oauth2AccessTokenResponse\n",
}

func TestMask_ReplacesSecrets(t *testing.T) {
	masker := newMasker()
	for _, annotated := range secretCases {
		text, want := parseCase(annotated)
		if got := masker.Mask(text); got != want {
			t.Errorf("Mask(%q)\n got %q\nwant %q", text, got, want)
		}
		if got := masker.Mask(want); got != want {
			t.Errorf("second pass = %q, want %q", got, want)
		}
	}
}

func TestMask_PreservesNonSecrets(t *testing.T) {
	masker := newMasker()
	for _, text := range nonSecretCases {
		if got := masker.Mask(text); got != text {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestMask_GeneratedValues(t *testing.T) {
	const sampleCount = 2000
	random, masker := rand.New(rand.NewPCG(1, 2)), mask.New(nil)
	for _, alphabet := range []string{alnumAlphabet, alnumAlphabet + "+/", alnumAlphabet + "!#%^*-_", "0123456789abcdef", alnumAlphabet[26:]} {
		missCount := 0
		for range sampleCount {
			if value := generateText(random, alphabet, 32); strings.Contains(masker.Mask(`api_key: "`+value+`"`), value) {
				missCount++
			}
		}
		if missCount*100 > sampleCount {
			t.Errorf("%d of %d values from %q are not masked", missCount, sampleCount, alphabet)
		}
	}
}

func wrapLines(text string, width int, lineBreak string) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, lineBreak) + lineBreak
}

// listEncodedTexts returns texts that contain mailerValue in each encoding and alignment.
func listEncodedTexts() []string {
	quoted, _ := json.Marshal(mailerValue)
	texts := []string{
		url.QueryEscape(mailerValue), url.PathEscape(mailerValue), url.UserPassword("a", mailerValue).String(), string(quoted),
		`k9/Zr+w\"<\u00e9> 7&Qx~?=\\Lp2'$v`, `k9%2FZr%2Bw%22%3C%C3%A9%3E%207%26Qx~%3F%3D%5CLp2'%24v`, strings.ToUpper(hex.EncodeToString([]byte(mailerValue))),
	}
	for prefixLength := 0; prefixLength < 60; prefixLength += 4 {
		data := []byte(strings.Repeat("A", prefixLength) + mailerValue + "\nPORT=80\n")
		encoded := base64.StdEncoding.EncodeToString(data)
		texts = append(texts, encoded, base64.RawURLEncoding.EncodeToString(data),
			wrapLines(encoded, 76, "\n"), wrapLines(encoded, 64, "\r\n  "), wrapLines(hex.EncodeToString(data), 60, "\n"))
	}
	return texts
}

func TestFind_EncodedKnownSecret(t *testing.T) {
	masker := newMasker()
	for _, text := range listEncodedTexts() {
		matches := masker.Find(text)
		if len(matches) != 1 || matches[0].Kind != mask.Known || matches[0].File != "/w/.env" || matches[0].End-matches[0].Start < len(mailerValue) {
			t.Errorf("Find(%q) = %+v", text, matches)
		}
	}
}

func TestMask_OneLineOfKnownKey(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	lines := []string{generateText(random, alnumAlphabet, 64), generateText(random, alnumAlphabet, 64)}
	masker := mask.New([]known.Secret{{Name: "tls key", Value: strings.Join(lines, "\n")}})
	if got := masker.Mask("a.pem:3:" + lines[1]); got != "a.pem:3:[REDACTED:tls_key]" {
		t.Errorf("got %q", got)
	}
	if got := masker.MaskLines(strings.Join(lines, "\n") + "\nend"); got != "[REDACTED:tls_key]\n\nend" {
		t.Errorf("got %q", got)
	}
}

func TestMaskJSON_KeysAndEscapes(t *testing.T) {
	for _, annotated := range []string{
		`{ "password" : "«password|§»", "id": "§", "n": 1.0e3, "token": "Uint8Array" }`,
		`{"env":[{"name":"DB_PASSWORD","value":"«DB_PASSWORD|§»"},{"name":"A","value":"§"}]}`,
		`{"«PHRASE|correct-horse-battery»":["--token","«token|§»"],"out":"a\n«PHRASE|\u0063orrect-horse-battery»"}`,
		`not JSON: password=«password|§»`,
	} {
		text, want := parseCase(annotated)
		if got := string(newMasker().MaskJSON([]byte(text))); got != want {
			t.Errorf("MaskJSON(%s) = %s", text, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, annotated := range slices.Concat(secretCases, nonSecretCases) {
		text, _ := parseCase(annotated)
		f.Add(text, uint8(3))
	}
	f.Add(hex.Dump([]byte(mailerValue)), uint8(3))
	f.Add("0000000   T   O   K   E   N   =   H   q   7   2   k   L   m   9   X   w\n0000020   4  \\n 303\n 3d41 0a31\n00000010: 0a31 45  .1E\n", uint8(0))
	masker := newMasker()
	f.Fuzz(func(t *testing.T, text string, chunkSize uint8) {
		end := 0
		for _, m := range masker.Find(text) {
			if m.Start < end || m.End <= m.Start || m.End > len(text) {
				t.Fatalf("invalid match %+v", m)
			}
			end = m.End
		}
		if got := masker.MaskJSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(got) {
			t.Fatalf("%s became %s", text, got)
		}
		if got := maskStream(t, masker, slices.Collect(slices.Chunk([]byte(text+mailerValue), int(chunkSize)+1))...); strings.Contains(got, mailerValue[2:]) && !strings.Contains(text, mailerValue[2:]) {
			t.Fatalf("the stream became %q", got)
		}
	})
}

func TestMask_ReversedAndUTF16(t *testing.T) {
	masker := mask.New([]known.Secret{{Name: "MAILER", Value: "q7Lm2Xv9Rt"}})
	for text, want := range map[string]string{
		"tR9vX2mL7q=RELIAM": "[REDACTED:MAILER]=RELIAM",
		"=\x00q\x007\x00L\x00m\x002\x00X\x00v\x009\x00R\x00t\x00": "=\x00[REDACTED:MAILER]\x00",
	} {
		if got := masker.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}
