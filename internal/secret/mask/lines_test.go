package mask_test

import (
	"slices"
	"testing"

	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
)

func TestMask_UnnamedDotenvLines(t *testing.T) {
	masker := mask.New(known.ParseFile("/w/.env", []byte("PORT=80\ncorrect horse battery\n  hunter2\r\nset -a\nAWS_PROFILE\n# Mail settings\n")))
	for _, annotated := range []string{
		"PORT=80\n«.env|correct horse battery»\n  «.env|hunter2»\r\nset -a\nAWS_PROFILE\n# Mail settings\n", "«.env|hunter2»",
		"2:«.env|correct horse battery»\n3-  «.env|hunter2»\n", "api/.env:2:«.env|hunter2»\n.env-«.env|hunter2»\n",
		"     2\t«.env|hunter2»\n", "2→«.env|hunter2»\n", "+«.env|hunter2»\n", "\ufeff«.env|hunter2»\n",
		"the correct horse battery\ncorrect horse battery staple\nuser: hunter2\nnon-hunter2\nhunter22\nhunter\n",
	} {
		text, want := parseCase(annotated)
		if got := masker.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q", text, got)
		}
		if got := maskStream(t, masker, slices.Collect(slices.Chunk([]byte(text), 1))...); got != want {
			t.Errorf("%q was streamed as %q", text, got)
		}
	}
}

func TestMaskJSON_UnnamedDotenvLinesKeepStructure(t *testing.T) {
	masker := mask.New(known.ParseFile("/w/.env", []byte("type\ntext\ncorrect horse\n")))
	document, want := parseCase(`{"type":"text","text":"«.env|text»\n","lines":["«.env|correct horse»"]}`)
	if got := string(masker.MaskJSON([]byte(document))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
