version: "2"
run:
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    # Imports point one way; tests may import anything:
    # adapter, service -> engine -> inspector -> policy, analysis, state, sandbox -> secret, text -> gate, effect
    depguard:
      rules:
        below-adapters:
          files: ["**/internal/engine/**", "**/internal/inspector/**", "**/internal/policy/**", "**/internal/analysis/**", "**/internal/state/**", "**/internal/sandbox/**", "**/internal/secret/**", "**/internal/text/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal/adapter, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse/internal/service, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse/internal/agent, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse$, desc: it is in a higher layer}
        below-engine:
          files: ["**/internal/inspector/**", "**/internal/policy/**", "**/internal/analysis/**", "**/internal/state/**", "**/internal/sandbox/**", "**/internal/secret/**", "**/internal/text/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal/engine, desc: it is in a higher layer}
        below-inspector:
          files: ["**/internal/policy/**", "**/internal/analysis/**", "**/internal/state/**", "**/internal/sandbox/**", "**/internal/secret/**", "**/internal/text/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal/inspector, desc: it is in a higher layer}
        below-policy:
          files: ["**/internal/secret/**", "**/internal/text/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal/policy, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse/internal/analysis, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse/internal/state, desc: it is in a higher layer}
            - {pkg: example.com/gatehouse/internal/sandbox, desc: it is in a higher layer}
        policy:
          files: ["**/internal/policy/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal/analysis, desc: policy is only data and validation}
            - {pkg: example.com/gatehouse/internal/state, desc: policy is only data and validation}
        atomic-writes:
          files: ["!**/internal/text/atomicfile/**"]
          deny:
            - {pkg: github.com/google/renameio, desc: "use atomicfile, which keeps the temporary file out of the sandbox's reach"}
        public-types:
          files: ["${config-path}/gate/**", "${config-path}/effect/**", "!$test"]
          deny:
            - {pkg: example.com/gatehouse/internal, desc: gate and effect are the lowest layer}
            - {pkg: example.com/gatehouse$, desc: gate and effect are the lowest layer}
        agent:
          files: ["**/internal/agent/**", "!$test"]
          list-mode: lax
          allow: [example.com/gatehouse/internal/agent]
          deny:
            - {pkg: example.com/gatehouse/internal, desc: the chat agent uses only the public API}
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
