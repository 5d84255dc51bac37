package hosthook

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The text around the hook's arguments in its registered command.
const (
	// NonEmptyTest is needed because a shell runs an empty file, as a failed copy leaves, as a
	// script that succeeds.
	NonEmptyTest = "test -s "
	// FailClosedSuffix converts a crash or a missing executable into exit status 2, which
	// blocks the call on every host. Several hosts have no setting for that.
	FailClosedSuffix = ` || { echo 'Gatehouse could not check this call. Ask the user to run: gatehouse doctor' >&2; exit 2; }`
)

// BuildShellCommand returns the command that a host runs for the hook's argv.
func BuildShellCommand(argv []string) (string, error) {
	quotedArgs := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if quotedArgs[i], err = syntax.Quote(arg, syntax.LangPOSIX); err != nil {
			return "", fmt.Errorf("the path %q cannot be quoted for a shell command: %w", arg, err)
		}
	}
	return NonEmptyTest + quotedArgs[0] + " && " + strings.Join(quotedArgs, " ") + FailClosedSuffix, nil
}
