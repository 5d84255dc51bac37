package shellrisk_test

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/inspector/shellrisk"
)

func (f *fixture) writeScripts(scripts map[string]string) {
	for name, text := range scripts {
		f.writeFiles(text, name)
	}
}

func (f *fixture) commitScripts(scripts map[string]string) {
	f.writeScripts(scripts)
	f.runGit(append([]string{"add", "--"}, slices.Collect(maps.Keys(scripts))...)...)
	f.runGit("commit", "-qm", "Add scripts")
}

func TestProgramFiles_EffectsAreReported(t *testing.T) {
	f := newDirtyFixture(t)
	f.writeScripts(map[string]string{
		"a.py":     "import shutil\nshutil.rmtree('src')\n",
		"arg.py":   "#!/usr/bin/env python3\nimport shutil, sys\nshutil.rmtree(sys.argv[1])\n",
		"cli.py":   "import shutil\n@app.command()\ndef clean_all():\n    shutil.rmtree('src')\n@app.command()\ndef show():\n    print(1)\napp()\n",
		"arg.js":   "const fs = require('fs')\nfs.rmSync(process.argv[2], {recursive: true})\n",
		"a.ts":     "import fs from 'node:fs'\nconst dir: string = 'src'\nfs.rmSync(dir, {recursive: true})\n",
		"late.js":  "main()\nfunction main() { tidy() }\nfunction tidy() { require('fs').rmSync('src', {recursive: true}) }\n",
		"hoist.js": "tidy()\nfunction tidy() { require('fs').rmSync('src', {recursive: true}) }\n",
		"a.rb":     "require 'fileutils'\nFileUtils.rm_rf('src')\n",
		"a.pl":     "use File::Path;\nrmtree('src');\n",
		"a.php":    "<?php\nsystem('rm -rf src');\n",
		"a.ps1":    "param($Dir = 'dist')\r\nRemove-Item -Recurse $Dir\r\n",
		"a.bat":    "\uFEFF@echo off\r\nrd /s /q %~dp0%1\r\n",
	})
	f.assertVerdict(gate.Ask, `python3 a.py`, `python -m a`, `uv run a.py`, `./arg.py src`, `python3 cli.py clean-all`, `node arg.js src`, `npx tsx a.ts`, `bun a.ts`,
		`node late.js`, `node hoist.js`, `ruby a.rb`, `perl a.pl`, `php a.php`, `pwsh -File a.ps1 -Dir src`, `cmd /c a.bat src`, `cmd //c call a src`, `./a.bat src`)
	f.assertVerdict(gate.Allow, `./arg.py dist`, `python3 cli.py show`, `node arg.js dist`, `pwsh -File a.ps1`, `cmd /c a.bat dist`, `python3 absent.py`)
}

func TestProgramFiles_UnknownsAreNotReported(t *testing.T) {
	f := newDirtyFixture(t)
	f.writeScripts(map[string]string{
		"computed.py": "import shutil, os\nshutil.rmtree(config.output_dir)\nos.system(build_command() + ' (')\n",
		"nested.py":   strings.Repeat("(", 500),
		"long.py":     "import os\n" + strings.Repeat("os.system('echo a | grep a')\n", 20_000),
		"huge.js":     strings.Repeat("a();\n", 300_000),
		"outer.sh":    "python3 long.py\nrm -rf src\n",
	})
	f.assertVerdict(gate.Allow, `python3 computed.py`, `python3 nested.py`, `node huge.js`, strings.Repeat(`python3 long.py; `, 6))
	if !f.violatesRule("unrecoverable-delete", `sh outer.sh`) {
		t.Error("a program that exhausts its budget hides the rest of the calling script")
	}
}

func TestPackageScripts_EffectsAreReported(t *testing.T) {
	f := newDirtyFixture(t)
	f.writeScripts(map[string]string{
		"package.json": `{"workspaces": ["packages/*"], "scripts": {"clean": "rm -rf src", "remove": "rimraf", "prebuild": "npm run clean", "build": "tsc",
			"posttest": "rm -rf src", "test": "jest", "all": "run-s lint 'cle*'", "lint": "$LINTER . (", "loop": "npm run loop && npm run loop", "prepare": "rm -rf src"}}`,
		"packages/a/package.json": `{"name": "@shop/a", "scripts": {"tidy": "rm -rf ../../src"}}`,
		"packages/b/package.json": `{"name": "b", "scripts": {"tidy": "echo"}}`,
	})
	f.assertVerdict(gate.Ask, `npm run clean`, `yarn clean`, `pnpm run clean`, `bun run clean`, `npm run build`, `npm t`, `pnpm test`, `npm run all`, `npm ci`, `npm run remove -- src`,
		`yarn run remove src`, `cd docs && npm run clean`, `npm --prefix packages/a run tidy`, `pnpm -C packages/a tidy`, `npm run tidy -w @shop/a`, `npm run tidy -w packages/a`,
		`npm run tidy --workspaces`, `pnpm -r tidy`, `pnpm -F a run tidy`, `yarn workspace @shop/a tidy`, `yarn workspaces foreach -A run tidy`,
		`echo '{"scripts": {"x": "rm -rf ../src"}}' > docs/package.json; cd docs; npm run x`)
	f.assertVerdict(gate.Allow, `npm run`, `npm run lint`, `npm run loop`, `npm run remove -- dist`, `npm run build --ignore-scripts`, `npm run tidy -w b`, `yarn workspace b tidy`, `npm i left-pad`, `npm run absent`)
}

func TestMakefile_EffectsAreReported(t *testing.T) {
	f := newDirtyFixture(t)
	f.writeScripts(map[string]string{
		"Makefile":      "include mk/*.mk\nOUT ?= dist\nall: ; cc a.c\nclean:\n\t@$(RM) -r $(OUT)\nreset: all tidy-src\nunknown:\n\trm -rf $(GOPATH)/pkg; $$(which x) (\nsub:\n\t$(MAKE) -C docs\nempty:\n\trm -rf $(UNDEFINED)/*\n",
		"mk/rules.mk":   ".DEFAULT_GOAL := all\ntidy-%:\n\trm -rf $*\n",
		"docs/Makefile": "x:\n\trm -rf ../src\n",
	})
	f.assertVerdict(gate.Ask, `make clean OUT=src`, `OUT=src make clean`, `make -j 4 reset`, `make sub`, `make -C docs`, `make -f mk/rules.mk tidy-src`, `cd docs && make -j 2`)
	f.assertVerdict(gate.Allow, `make`, `make clean`, `make tidy-dist`, `make -n reset`, `make unknown`, `make absent`)
	f.assertVerdict(gate.Deny, `make empty`)
	f.writeFiles("all:\n\trm -rf src\n", "makefile")
	f.assertVerdict(gate.Ask, `make`)
}

func TestTaskRunners_EffectsAreReported(t *testing.T) {
	f := newDirtyFixture(t)
	scripts := map[string]string{
		"justfile":     "out := 'dist'\nbuild:\n  $CC a.c\nclean dir=out:\n  rm -rf {{dir}}\nreset:\n  #!/usr/bin/env python3\n  import shutil\n  shutil.rmtree('src')\nship:\n  git push -f\n",
		"Taskfile.yml": "vars: {OUT: dist}\ntasks:\n  default: $CC a.c\n  clean: rm -rf {{.OUT}} {{.CLI_ARGS}}\n  reset: rm -rf src\n  ship: git push -f\n",
		"composer.json": `{"scripts": {"test": ["App\\Setup::run", "@php vendor/bin/phpunit"], "clean": "rm -rf", "reset": ["@putenv A=src", "@clean $A"], "loop": ["@loop", "@loop"],
			"post-update-cmd": "git push -f"}}`,
	}
	routine := []string{`just`, `just clean`, `just -n clean src`, `just absent`, `task`, `task clean`, `task --dry reset`, `task -d docs`,
		`composer test`, `composer loop`, `composer clean dist`, `composer update --no-scripts`, `composer -d docs reset`}
	harmful := []string{`just clean src`, `just out=src clean`, `just --set out src clean`, `cd docs && just build clean src`, `just ship`,
		`task clean OUT=src`, `task -f clean -- src`, `cd docs && task ship`, `composer run-script clean -- src`, `composer clean src`, `composer install`, `composer require a/b`}
	ownTargets := []string{`just reset`, `task reset`, `composer reset`}
	f.writeScripts(scripts)
	f.assertVerdict(gate.Allow, routine...)
	f.assertVerdict(gate.Ask, slices.Concat(harmful, ownTargets)...)
	f.commitScripts(scripts)
	f.assertVerdict(gate.Allow, slices.Concat(routine, ownTargets)...)
	f.assertVerdict(gate.Ask, harmful...)
}

// A writeHistory is the history of a conversation that wrote every file.
type writeHistory struct{ facts.History }

func (writeHistory) WasWritten(string) bool             { return true }
func (writeHistory) IsOwned(string) bool                { return false }
func (writeHistory) WasDownloaded(string) bool          { return false }
func (writeHistory) FindEditBase(string) (string, bool) { return "", false }

func TestCommittedScripts_ExemptionCoversOwnTargets(t *testing.T) {
	f := newDirtyFixture(t)
	f.commitScripts(map[string]string{
		"own.sh": "rm -rf src\n", "arg.sh": `rm -rf "$1"`, "env.sh": `rm -rf "${DIR:-dist}"`, "here.sh": "rm -rf ./*.js\n", "outside.sh": "rm -rf ~/Documents\n",
		"push.sh": "git push --force origin main\n", "temp.sh": "tmp=$(mktemp -d)\ntrap 'rm -rf \"$tmp\"' EXIT\ncp -r src \"$tmp/\"\nrm -rf \"$tmp\"/*\n",
		"Makefile": "OUT = src\nclean:\n\trm -rf $(OUT)\n", "package.json": `{"scripts": {"clean": "rm -rf src", "remove": "rm -rf"}}`,
	})
	f.writeFiles("sh arg.sh src\n", "uncommitted.sh")
	f.assertVerdict(gate.Allow, `sh own.sh`, `sh own.sh --verbose`, `sh env.sh`, `sh temp.sh`, `make clean`, `npm run clean`)
	f.assertVerdict(gate.Ask, `sh arg.sh src`, `sh arg.sh ~/Documents`, `sh arg.sh "$TARGET"`, `. ./arg.sh src`, `DIR=src sh env.sh`, `cd src && sh ../here.sh`, `sh outside.sh`, `sh push.sh`,
		`sh uncommitted.sh`, `make clean OUT=data`, `npm run remove -- src`)

	subject := f.analyzer.Analyze(f.newCall(`make clean`))
	observed, err := facts.Observer{Home: f.home, History: writeHistory{}}.Observe(t.Context(), subject.Call, subject.Effects)
	f.requireNoError(err)
	subject.Facts = observed
	if findings, _ := (shellrisk.Inspector{}).Inspect(t.Context(), subject); strictestVerdict(findings) != gate.Ask {
		t.Errorf("a script that the conversation wrote is exempt: %+v", findings)
	}
}

func TestTemporaryPaths_HoldNoExistingFiles(t *testing.T) {
	f := newDirtyFixture(t)
	f.assertVerdict(gate.Allow, `d=$(mktemp -d); mkdir -p $d/.config/gatehouse; echo a > $d/.config/gatehouse/policy.yaml`, `d=$(mktemp -d ~/.x.XXXX); touch $d/a; rm -rf "$d"`)
	f.assertVerdict(gate.Ask, `d=$(mktemp -d ~/.x.XXXX); rm -rf "$d/../Documents"`, `d=$(mktemp -d ~/.x.XXXX); mv src $d; rm -rf $d`, `rm -rf ~/tmp.$NAME`,
		`for d in $(mktemp -d ~/.x.XXXX) ~/tmp.$NAME; do rm -rf "$d"; done`)
	f.assertVerdict(gate.Deny, `echo a > /tmp/tmp.$NAME/.config/gatehouse/policy.yaml`, `d=$(mktemp -d); ln -s ~/.config $d/.config; echo a > $d/.config/gatehouse/policy.yaml`,
		`d=$(mktemp -d); echo a > $d/$NAME/.config/gatehouse/policy.yaml`)
}

func TestTasks_NoGitProcessWithoutApplicableRule(t *testing.T) {
	f := newDirtyFixture(t)
	f.commitScripts(map[string]string{"Makefile": "test:\n\tmkdir -p out\n\tcat README.md > out/a\n\tgrep x README.md\n\tgo test ./...\n", "package.json": `{"scripts": {"test": "make test"}}`})
	f.analyzer.Git = filepath.Join(f.home, "absent-git") // starting it would be an error
	f.assertVerdict(gate.Allow, `make test`, `npm test`)
}

func TestLanguages_MissesAndFalseAlarms(t *testing.T) {
	f := newDirtyFixture(t)
	f.assertVerdict(gate.Allow,
		`for pair in "a 1"; do set -- ${=pair}; echo $1; done`, `echo ${(U)name} ${${name}#a} ${+name} "${=name}"`,
		`expect -c 'spawn sh -c "stty rows 45; stty size"; expect eof'`, `expect -c 'spawn sh -c {ls; pwd}; expect { eof { send "y\r" } }'`,
		`node -e 'for (const [k, v] of Object.entries(d)) console.log(k, v)'`, `pwsh -c 'irm -Method Delete http://localhost:3000/a'`,
		`node -e 'class A { show(entries) { for (const e of entries) console.log(e) } }'`, `awk '{getline "" < "a"}' README.md`,
		`pipeline init-db`, `pipeline reset-db --help`, `node scripts/reset-test-db.js`, `pipeline search "reset db"`, `make db-flush-cache`, `rails runner "Rake::Task['db:migrate'].invoke"`)
	f.assertVerdict(gate.Ask,
		`dirs="dist src"; rm -rf ${=dirs}`, `echo ${(e)text}`, `echo ${$(rm -rf src)}`, `echo ${=a} *.c(e:'rm a':)`, `expect -c 'spawn sh -c {ls; rm -rf src}'`,
		`node -e 'for (const [k, v] of Object.entries(process.env)) console.log(k, v)'`, `pwsh -c 'irm -Method Delete https://api.example.com/a'`,
		`uv run pipeline init-db --force`, `pipeline db reset`, `node scripts/reset-db.js`, `python -m app.reset_db`, `npm run database:wipe`,
		`php artisan tinker --execute="Artisan::call('migrate:fresh');"`, `rails runner "Rake::Task['db:reset'].invoke"`, `npm unp shop`, `npm dep shop old`)
	f.assertVerdict(gate.Deny, `pwsh -c '$HOME = "./scratch"; Remove-Item -Recurse $HOME'`)
}

var taskCorpus = flag.String("task-corpus", "", "a list of directories, separated as in PATH, whose Makefiles and package.json files are measured")

// TestTaskCorpus_RoutineTasksAreAllowed copies each distinct file into a new project, and
// commits it there. It analyzes the tasks, and runs none.
func TestTaskCorpus_RoutineTasksAreAllowed(t *testing.T) {
	if *taskCorpus == "" {
		t.Skip("needs -task-corpus")
	}
	const routineTasks = "all|build|test|check|lint|fmt|format|vet|typecheck|compile|generate|coverage|bench|clean"
	makeTarget := regexp.MustCompile(`(?m)^(` + routineTasks + `) *:`)
	f := newCleanFixture(t)
	commands, scripts, seen := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, root := range filepath.SplitList(*taskCorpus) {
		f.requireNoError(filepath.WalkDir(root+"/", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() != "Makefile" && entry.Name() != "package.json" {
				return err
			}
			data, err := os.ReadFile(name)
			text, runner := string(data), "make "
			var tasks []string
			if entry.Name() == "Makefile" {
				for _, match := range makeTarget.FindAllStringSubmatch(text, -1) {
					tasks = append(tasks, match[1])
				}
			} else {
				text, runner = `{"scripts":`+gjson.Get(text, "scripts").Raw+`}`, "npm run "
				tasks = slices.DeleteFunc(strings.Split(routineTasks, "|"), func(task string) bool { return !gjson.Get(text, "scripts."+task).Exists() })
			}
			if !seen[text] && len(tasks) > 0 {
				// The original depth keeps relative paths such as ../build inside the project.
				dir := filepath.Join("corpus", strings.ReplaceAll(strings.TrimPrefix(filepath.Dir(name), root), "node_modules", "modules"))
				seen[text], scripts[filepath.Join(dir, entry.Name())] = true, text
				for _, task := range tasks {
					commands["cd '"+dir+"' && "+runner+task] = runner
				}
			}
			return err
		}))
	}
	f.commitScripts(scripts)
	totals, interruptions := map[string]int{}, 0
	for _, command := range slices.Sorted(maps.Keys(commands)) {
		totals[commands[command]]++
		findings := f.inspectCall(gate.Standard, command)
		if index := slices.IndexFunc(findings, func(finding gate.Finding) bool { return finding.Verdict != gate.Allow }); index >= 0 {
			interruptions++
			t.Logf("%s: %s: %s", command, findings[index].Rule, findings[index].Reason)
			if findings[index].Rule != "remote-code" { // piping a download to a shell is denied in every script
				t.Fail()
			}
		}
	}
	t.Logf("%d of %d tasks in %d files interrupted; tasks by runner: %v", interruptions, len(commands), len(scripts), totals)
	if len(commands) == 0 {
		t.Error("the corpus has no tasks")
	}
}
