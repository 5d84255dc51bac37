package redact

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// randomText is the random part of the test tokens.
const randomText = "q7Lm2Xv9Rt4Bz8Kc1Wd6" + "Hn3Yf5Gp0Js7Ua2Ei9Oo4Tb8Nw1Mx6Cr3Vk5Zl0Dh7Fy2Pq9Sg"

// parseCase returns the input and the expected output for a case in which «» encloses each
// secret.
func parseCase(annotated string) (text, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(annotated, "»", "«"), "«") {
		if text += part; i%2 == 1 {
			part = Marker
		}
		want += part
	}
	return text, want
}

func buildSecretCases() []string {
	githubToken, pemHeader, pemFooter := "gh"+"p_"+randomText[:36], "-----BEGIN RSA "+"PRIVATE KEY-----", "-----END RSA "+"PRIVATE KEY-----"
	return []string{
		"«" + githubToken + "»", "x\\n«" + githubToken + "»", "\x1b[01;31m«" + githubToken + "»\x1b[0m", "t%3D«" + githubToken + "»", "Use «" + githubToken + "».",
		"id «AK" + "IA" + strings.ToUpper(randomText[:16]) + "» ok", "«sk" + "-ant-api03-" + randomText + "»", "«sk" + "-0123456789abcdef0123456789abcdef»",
		"«xo" + "xb-1234567890-" + randomText[:24] + "»", "«LT" + "AI" + randomText[:20] + "»", "«ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxIn0." + randomText[:43] + "»",
		pemHeader + "\n«" + randomText + "\n" + randomText + "\nAb==»\n" + pemFooter,
		pemHeader + `\n«` + randomText + `\nAb==»\n` + pemFooter + `\n"`,
		"1\t" + pemHeader + "\r\n2\t«" + randomText + "\r\n3\t" + randomText + "»\r\n4\t" + pemFooter,
		pemHeader + "\n«" + randomText + "»\n[output cut]",
		"postgres://app:«hunter2»@db/app", "redis://:«p@ss»@cache:6379", "https://«" + randomText[:40] + "»@example.com/r.git",
		"https://example.com/?page=2&access_token=«abc123»&x=1", "https://example.com/maps?key=«" + randomText[:30] + "»",
		"https://hooks.slack.com/services/«T01/B02/" + randomText[:24] + "»",
		`curl -H "Authorization: Bearer «abc123def»" x`, "authorization: Basic «dXNlcjpwYXNz»\n", `-H 'X-Api-Key: «` + randomText[:20] + `»'`,
		"Cookie: a=«1; sid=abc123»\n", `{"Authorization": "token «abc123def»"}`,
		"mysql -u root -p«hunter2» app", "mysql -p'«two words»' app", "sshpass -p «hunter2» ssh -p 22 host", "docker login -u me -p «hunter2»",
		"redis-cli -a «hunter2» ping", "curl -su me:«hunter2» x", "curl --user=me:«hunter2» x", `curl --user "me:«hunter2»" x`,
		"tool --password «hunter2»", "tool --password=«swordfish» run", "tool --api-key '«abc»'",
		"DB_PASSWORD=«swordfish»\n", "export PGPASSWORD='«two words»'", "GITHUB_TOKEN=«abc» make", "API_KEY_PROD=«abc»\r\n", "DB_PASS=«a;b&c#1»\n",
		"STRIPE_KEY=«" + randomText[:24] + "»", "aws_secret_access_key = «" + randomText[:20] + "/" + randomText[:19] + "»\n",
		"aws configure set aws_secret_access_key «" + randomText[:40] + "»",
		"db:\n  password: «swordfish»\n", "  password: «hunter2» # old\n", "POSTGRES_PASSWORD: «Swordfish»\n", "password=«swordfish»\n",
		`password = "«hunter2»"`, `apiKey := "«` + randomText[:16] + `»"`, `'client_secret' => '«s3cr3t!»',`, `{\"password\":\"«hunter2»\"}`,
		`os.environ["API_TOKEN"] = "«` + randomText[:12] + `»"`, "Server=db;Password=«swordfish»;User=a", "//registry/:_authToken=«abc»",
		"password = «swordfish»", "host = db\r\ndb.password = «Swordfish» # old\r\n", "[client]\nuser = postgres\n\n; note\npassword = «postgres»\n",
		"[smtp \"a\"]\n\tpassword = «sword_fish»\n", "     1\t[db]\n     2\tpassword = «swordfish»\n", "7→DB_PASSWORD = «swordfish»\n", "echo 'password = «swordfish»' > a.ini",
		"<password>«hunter2»</password>", "machine example.com login me password «swordfish»",
	}
}

func TestText_ReplacesSecrets(t *testing.T) {
	for _, annotated := range buildSecretCases() {
		text, want := parseCase(annotated)
		if got := Text(text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", text, got, want)
		}
		if secondPass := Text(want); secondPass != want {
			t.Errorf("second pass = %q, want %q", secondPass, want)
		}
	}
}

var nonSecretLines = []string{
	`password = os.getenv("DB_PASSWORD")`, `token := r.Header.Get("X-Token")`, "\tPassword: cfg.Password,", "  password: string;", "  password: string",
	"    password: str", "def login(user, password=None):", "connect(user=user, password=password)", "connect(password=pw)", "self.password = password",
	"if password == other {", `const tokenKey = "access_token"`, `PASSWORD_FIELD = "password"`, `"password": "Enter your password"`, "token = next_token2",
	`fmt.Print("Password: ", name, "x")`, "API_KEY=\n", "API_KEY=your-key-here", "TOKEN=$GITHUB_TOKEN", "TOKEN=$(gh auth token)", `PASSWORD="${PW:-}"`,
	"token: ${{ secrets.GITHUB_TOKEN }}", "SECRET_KEY=os.environ['KEY']", "MAX_TOKENS=4096", "TOKEN_FILE=/run/secrets/token", `eos_token = "</s>"`,
	`"Authorization": "Bearer " + token`, "Authorization: Bearer <token>", `"Authorization: Bearer $TOKEN"`, "postgres://app:${PASSWORD}@db/app",
	"http://localhost:8080/a@b", "ssh://git@example.com/r.git", "mkdir -p build", "mysql -u root -p app", "docker run -p 80:80 nginx", "cp -pr a b",
	"docker login --password-stdin", "  --token string   the token", "sk-ecdsa-sha2-nistp256@openssh.com", "task-0123456789abcdef0123456789",
	"commit 3f786850e387550fdab836ed7e6dc881de23001b", `const header = "-----BEGIN RSA ` + `PRIVATE KEY-----"`, "The token: a short string.",
	"secret = base64.b64decode(raw)", "pass := analysis.Pass{}", "id-token: write", "Token::Ident(name) => 1,", "case token.ADD:", "PWD=/home/dev",
	"    password = entered\n", "entered = input()\npassword = entered\n", "password = None\n", "password = args.value\n", "password = new_value\n",
	"[Fact]\nvoid F() {\n  password = entered\n", "var password = entered\n", "    12\t    password = entered\n",
	"NSS_BUFLEN_PASSWD = 1024", "SET_ENCRYPTION_KEY = 0xc0506617", "token = oauth2.Token{", "type Vec0Token = TVec0Token",
	`credential := base64.StdEncoding.EncodeToString([]byte(user`, `"a=b&refresh_token=" + refreshToken`,
}

func TestText_PreservesNonSecrets(t *testing.T) {
	for _, text := range nonSecretLines {
		if got := Text(text); got != text {
			t.Errorf("Text(%q) = %q", text, got)
		}
	}
}

func TestIsSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "GITHUB_TOKEN DB_PASSWORD OPENAI_API_KEY AWS_SECRET_ACCESS_KEY DATABASE_URL PGPASSWORD MYSQL_PWD clientSecret SECRET_KEY_BASE STRIPE_KEY TOKEN",
		false: "TOKENIZERS_PARALLELISM MAX_TOKENS KEY SSH_AUTH_SOCK PWD OLDPWD SECRET_NAME TOKEN_FILE PUBLIC_KEY PATH BASE_URL GIT_ASKPASS BYPASS _ 1",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsSecretName(name) != want {
				t.Errorf("SecretName(%q) = %v", name, !want)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	for _, annotated := range []string{
		`{ "user": "me", "password" : "«two words»", "n": 1.0e3 }`,
		`{"command":"export TOKEN=«abc»\nls <a"}`,
		`{"env":[{"name":"DB_PASSWORD","value":"«swordfish»"},{"name":"A","value":"b"}]}`,
		`{"argv":["mysql","-p«swordfish»","--token","«abcd»"]}`,
		`{"headers":{"Authorization":["Bearer «abc123def»"]}}`,
		`{"password":{"type":"string"},"max_tokens":5,"token":"hello"}`,
		`not json: PASSWORD=«swordfish»`,
	} {
		text, want := parseCase(annotated)
		if got := string(JSON([]byte(text))); got != want {
			t.Errorf("JSON(%s) = %s", text, got)
		}
	}
	for text, want := range map[string]string{
		`{"password":123456}`:                       `{"password":"[REDACTED]"}`,
		`["\u0067h` + `p_` + randomText[:36] + `"]`: `["[REDACTED]"]`,
	} {
		if got := string(JSON([]byte(text))); got != want {
			t.Errorf("JSON(%s) = %s", text, got)
		}
	}
}

func TestCollectSecretsFromCall_MalformedJSON(t *testing.T) {
	for _, input := range []string{
		`{"argv":["mysql","-pswordfish"`, `{oops, "argv":["mysql","-pswordfish"]}`, "{\"a\":\"\\\"\n\",\"password\":\"swordfish",
	} {
		var redactor Redactor
		redactor.CollectSecretsFromCall("", nil, []byte(input))
		if got := redactor.RedactText("swordfish"); got != Marker {
			t.Errorf("the secret in %q was not collected", input)
		}
	}
}

func TestRedactArgs_ReplacesCollectedSecrets(t *testing.T) {
	var redactor Redactor
	redactor.CollectSecretsFromCommand("PASSWORD=swordfish; login $PASSWORD")
	got := redactor.RedactArgs([]string{"tool", "swordfish", "--secret", "other1", "other1.txt"})
	if want := []string{"tool", Marker, "--secret", Marker, Marker + ".txt"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFindInCommand_ExcludesShellSyntax(t *testing.T) {
	for _, annotated := range []string{
		"TOKEN=«x»;reboot", "TOKEN=«x»|reboot", "TOKEN=\"«a»`reboot`\"", "TOKEN=\"`reboot`\"", "PASSWORD='«a;b»' ls", "TOKEN=«x»>important",
		"bash -c 'TOKEN=«x»;reboot'", `sudo /bin/sh -c "TOKEN=«x»|reboot"`, `ssh h "sh -c 'TOKEN=«x»&reboot'"`, "echo 'TOKEN=«x»;reboot' | sh",
		"bash <<'E'\nTOKEN=«x»;reboot\nE\n", `bash -c "PASSWORD=\"«a;b»\" ls"`, `bash -c 'PASSWORD="«a;b»" ls'`,
		"sshpass -p '«a;b»' ssh h ls", "PASSWORD='«a;b»' bash x", "echo 'DB_PASS=«a;b»' > f; bash x", "cat > f <<E\nDB_PASS=«a;b»\nE\n",
	} {
		text, want := parseCase(annotated)
		var redactor Redactor
		if got := redactor.FindInCommand(text).Replace(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestMayHideCode_UnparsedText(t *testing.T) {
	longScript := strings.Repeat("true\n", maxParseSize/4)
	for text, want := range map[string]bool{
		"TOKEN=x;reboot\n(": true, "TOKEN=x;reboot\n" + longScript: true, "bash -c 'TOKEN=x;reboot\n('": true, "PASSWORD='a;b' ls; (": true,
		"TOKEN=x;reboot": false, "PASSWORD='a;b' ls": false, "TOKEN=abcd ls; (": false, "TOKEN=abcd ls\n" + longScript: false, "a;b; (": false,
		"PASSWORD='a;b' ls; bash -c 'TOKEN=abcd ('": false,
	} {
		var redactor Redactor
		if redactor.CollectSecretsFromCommand(text); redactor.MayHideCode() != want {
			t.Errorf("%.40q: got %t", text, !want)
		}
	}
}

func TestRedactMessage_TruncatedAndLowercasedSecrets(t *testing.T) {
	var redactor Redactor
	redactor.CollectSecretsFromCall("PASSWORD=SwordFish x", nil, []byte(`{"api_key": "tuna4fish9", "url": "https://me:herring@example.com"}`))
	got := redactor.RedactMessage("sends a/SwordF… and b… to swordfish.example.com, tuna4fish9, herring")
	if want := "sends a/[REDACTED]… and b… to [REDACTED].example.com, [REDACTED], [REDACTED]"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestText_LongPasswordList(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxContextScans {
		text.WriteString("password = z" + strings.Map(func(r rune) rune { return r - '0' + 'a' }, strconv.Itoa(100_000+i)) + "\n")
	}
	if got := Text(text.String()); got != strings.Repeat("password = "+Marker+"\n", 2*maxContextScans) {
		t.Errorf("replaced only %d passwords", strings.Count(got, Marker))
	}
}

func TestMapOffset(t *testing.T) {
	text := "A_TOKEN=abc B_TOKEN=" + randomText + " make"
	matches := Find(text)
	if got := matches.Replace(text)[matches.MapOffset(len(text)-4):matches.MapOffset(len(text))]; got != "make" {
		t.Errorf("got %q", got)
	}
}

func FuzzRedact(f *testing.F) {
	for _, annotated := range slices.Concat(buildSecretCases(), nonSecretLines) {
		text, _ := parseCase(annotated)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var redactor Redactor
		redactor.CollectSecretsFromCommand(text)
		for _, matches := range []Matches{Find(text), redactor.FindInCommand(text)} {
			end := 0
			for _, m := range matches {
				if m.Start < end || m.End <= m.Start || m.End > len(text) {
					t.Fatalf("invalid matches %v", matches)
				}
				end = m.End
			}
		}
		redactor.MayHideCode()
		new(Redactor).CollectSecretsFromCall("", nil, []byte(text))
		redactor.RedactMessage(text + "…")
		redactor.RedactArgs(strings.Split(text, " "))
		document, _ := json.Marshal(map[string][]string{text: strings.Split(text, " ")})
		for _, document := range [][]byte{document, []byte(text)} {
			if got := JSON(document); json.Valid(document) && !json.Valid(got) {
				t.Fatalf("%s became %s", document, got)
			}
		}
	})
}

// BenchmarkRepeated shows that text consisting of partial matches is scanned in linear time.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"a", "token=", `token="`, " -p", "://", "sk-", "password ", "Cookie: ", "BEGIN PRIVATE KEY", " --token=", "<token>", "=", " :", "://a:", "eyJ-", "password=f(", "\tpassword = abcd\n]\n", "password = abcd\n"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Find(text)
			}
		})
	}
}

func TestRedactArgs_PasswordWithQuoteAndSpace(t *testing.T) {
	var redactor Redactor
	if got := redactor.RedactArgs([]string{"mysql", "--password=it's Zq81xKp0"}); got[1] != "--password="+Marker {
		t.Errorf("got %q", got)
	}
}

func TestRedactText_ManySecretsInLongText(t *testing.T) {
	var redactor Redactor
	var text, want strings.Builder
	for i := range 2000 {
		secret := "value" + strconv.Itoa(i) + "z"
		redactor.AddConfirmedSecrets(secret)
		text.WriteString(secret + " kept" + strconv.Itoa(i) + "z ")
		want.WriteString(Marker + " kept" + strconv.Itoa(i) + "z ")
	}
	if got := redactor.RedactText(text.String() + "value7z"); got != want.String()+Marker {
		t.Errorf("got %.200q", got)
	}
}

func TestRedactJSON_CollectedInputMatchesUncollected(t *testing.T) {
	for _, document := range []string{
		`{"password":"hunter22","note":"a\nTOKEN=abcd1234","n":[1,"hunter22"]}`, ` {"pin_password":123456} `, `"TOKEN=abcd1234"`,
		`{"password":"hunter22"} {"a":"TOKEN=abcd1234"}`, `{"password":"hunter22"} TOKEN=abcd1234`, `{"a":"b"} [`, `{"password":"hunter22"`, "",
	} {
		var redactor Redactor
		redactor.CollectSecretsFromCall("", nil, []byte(document))
		if got, want := redactor.RedactJSON([]byte(document)), JSON([]byte(document)); string(got) != string(want) {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}
