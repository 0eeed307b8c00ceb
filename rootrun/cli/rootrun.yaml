# rootrun's settings. All are optional; the values shown are the defaults or examples.
# With no agents listed, the roles go to two model families found among your API keys and agent CLIs.

# agents:
#   opus: {model: "anthropic:claude-opus-5-5"}  # needs ANTHROPIC_API_KEY
#   gpt: {model: "openai:gpt-6.2-sol"}          # needs OPENAI_API_KEY
#   gemini: {model: "google:gemini-4-neon"}     # also xai:, deepseek:, mistral:, openrouter:, ollama:
#   local:                                      # any Chat Completions server
#     model: "chat:my-model"
#     base_url: http://127.0.0.1:8080/v1
#     family: qwen                              # who trained it, where the id does not show that
#     price: {input: 0, output: 0}              # USD per million tokens, where it is not known
#   cc: {cli: claude}                           # or codex; uses your subscription
#   mine: {command: [python3, /opt/agent.py], family: mine}

# The reviewer must be of another family than the specialist. A list is an order of fallbacks.
# The council is three judges of three families, none of them the planner's.
# roles:
#   specialist: [opus, gemini]
#   reviewer: gpt
#   planner: opus
#   council: [gpt, gemini, local]

# One judge's dissent stops a graph that writes here. By default: auth, billing and migrations.
# deny: [src/auth/, "**/migrations/"]

# Where `rootrun plan` writes.
# plans: docs/plans

limits:
  jobs: 4           # nodes that have an agent at work
  gates: 2          # hooks that run at once; 1 if yours shares a port or a database
  budget_usd: 25    # the whole run, across restarts
  # month_usd: 200  # all your runs together
  node_usd: 10      # one node, before it asks you
  calls: 150        # model calls in one turn
  turn_minutes: 60  # one agent's turn
  gate_minutes: 60  # one run of the hook or of setup
  fixes: 3          # tries at a red hook

# Worktrees start with tracked files only. This gives each its own environment.
# Ignored files that they need, such as .env, go in .worktreeinclude.
# setup: uv sync --frozen

# Whoever writes the key also writes the values.
# implies: {api/schema.yaml: [client/generated/]}

# Files that many nodes write, and that need not make them take turns.
# merge:
#   CHANGES.md: union
#   uv.lock: {regenerate: uv lock}

# Told of an escalation, a pause and the end, with JSON on standard input.
# notify: [./tell-me.sh]

# More tools for API agents.
# scripts: {unit_tests: uv run pytest}
# mcp: {browser: {command: [npx, "@playwright/mcp", --headless, --isolated], roles: [specialist]}}

# The hook, setup and a model's shell run in a sandbox where there is one. `required` refuses to run without.
# sandbox: auto
# confine: {network: true, writable: [~/.pub-cache], readable: [], hidden: [~/secrets]}

# Regular expressions that no added line or commit message may match, beside the known key formats.
# forbid: ['pytest\.mark\.skip', 'DO NOT COMMIT']
