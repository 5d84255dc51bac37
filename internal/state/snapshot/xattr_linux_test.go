package snapshot

import (
	"errors"
	"maps"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// sampleACL gives the owner and user 1234 every permission, and the group and others none.
const sampleACL = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x07\x00\xd2\x04\x00\x00" +
	"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x07\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"

func TestUndo_RestoresExtendedAttributes(t *testing.T) {
	f := newFixture(t, Limits{})
	for _, name := range []string{"dir/tagged", "dir/shared", "dir/plain", "overwritten"} {
		f.writeFile(name, name)
	}
	type key struct{ path, name string }
	want := map[key]string{
		{"dir/tagged", "user.tag"}: "red\x00", {"dir/tagged", "user.empty"}: "", {"dir/shared", aclPrefix + "access"}: sampleACL,
		{"dir", "user.tag"}: "blue", {"dir", aclPrefix + "default"}: sampleACL, {"overwritten", "user.tag"}: "green",
	}
	for k, value := range want {
		err := unix.Setxattr(f.path(k.path), k.name, []byte(value), 0)
		if errors.Is(err, unix.ENOTSUP) {
			t.Skip("the file system does not support", k.name)
		}
		f.requireNoError(err)
	}
	tree := f.describeTree()
	f.applyUndo(f.runCall(f.planTrees("dir", "overwritten"), func() { f.removeAll("dir"); f.writeFile("overwritten", "new") }), UndoOptions{})
	f.requireTree(tree)
	got := map[key]string{}
	for path := range tree {
		for _, name := range []string{"user.tag", "user.empty", aclPrefix + "access", aclPrefix + "default"} {
			var buffer [256]byte
			if size, err := unix.Getxattr(f.path(path), name, buffer[:]); err == nil {
				got[key{path, name}] = string(buffer[:size])
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("attributes = %q, want %q", got, want)
	}
}

func TestUndo_RestoresModeInPlace(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("file", "content")
	f.requireNoError(os.Link(f.path("file"), f.path("link")))
	tree := f.describeTree()
	f.applyUndo(f.runCall(f.planTrees("file"), func() { f.requireNoError(os.Chmod(f.path("file"), 0)) }), UndoOptions{})
	f.requireTree(tree)
}
