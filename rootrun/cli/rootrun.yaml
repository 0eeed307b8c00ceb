# rootrun's settings. Every setting is optional, and the values shown are defaults or examples.
# If you list no agents, rootrun picks two model families from your API keys and installed agent CLIs.

# agents:
#   opus: {model: "anthropic:claude-opus-5-5"}  # needs ANTHROPIC_API_KEY
#   gpt: {model: "openai:gpt-6.2-sol"}          # needs OPENAI_API_KEY
#   gemini: {model: "google:gemini-4-neon"}     # also xai:, deepseek:, mistral:, openrouter:, ollama:
#   local:                                      # any Chat Completions server
#     model: "chat:my-model"
#     base_url: http://127.0.0.1:8080/v1
#     family: qwen                              # who trained the model, if its id does not show that
#     price: {input: 0, output: 0}              # USD per million tokens, if rootrun does not know the price
#   cc: {cli: claude}                           # or codex, or gemini; uses your subscription
#   oc: {cli: opencode, model: deepseek/deepseek-v4-pro}  # or copilot, cursor, goose, qwen; name the model
#   any: {acp: [my-agent, --acp], family: mine} # any Agent Client Protocol agent
#   aws: {model: "bedrock:global.anthropic.claude-opus-5-5", region: us-east-1}
#   gcp: {model: "vertex:gemini-4-neon", project: my-project}
#   az: {model: "azure:gpt-6.2-sol", base_url: "https://my-resource.services.ai.azure.com"}
#   mine: {command: [python3, /opt/agent.py], family: mine}

# The specialist writes each change, and a reviewer from a different model family reviews it.
# If you list several agents for a role, the next one takes over when one is unavailable.
# The council judges a graph before it is built. It needs three agents from three families other than the planner's.
# roles:
#   specialist: [opus, gemini]
#   reviewer: gpt
#   planner: opus
#   council: [gpt, gemini, local]

# If a graph writes to one of these paths, a single dissenting judge stops it.
# The default list covers auth, billing and migrations.
# deny: [src/auth/, "**/migrations/"]

# The folder in which `rootrun plan` writes.
# plans: docs/plans

limits:
  jobs: 4           # nodes that agents work on at the same time
  gates: 2          # hook and tests_first runs at the same time; use 1 if your tests share a port or a database
  budget_usd: 25    # spend for the whole run, across restarts
  # month_usd: 200  # spend for all your runs in a calendar month
  node_usd: 10      # spend for one node, before it stops to ask you
  calls: 150        # model calls in one turn of an agent
  turn_minutes: 60  # time for one turn of an agent
  gate_minutes: 60  # time for one run of the hook or of setup
  fixes: 3          # attempts to fix a failing hook, before the node stops to ask you

# Agents work in worktrees that start with tracked files only. This command installs what else each one needs.
# To copy ignored files such as .env into the worktrees, list them in .worktreeinclude.
# setup: uv sync --frozen

# Ignored folders that stay in a worktree from node to node. Common build caches stay without being listed.
# caches: [build/cache/]

# Add your Signed-off-by trailer to each commit, as `git commit -s` does.
# signoff: true

# A node that may write the path on the left may also write the paths on the right.
# implies: {api/schema.yaml: [client/generated/]}

# Files that several nodes may change at the same time, and how to combine their changes.
# merge:
#   CHANGES.md: union
#   uv.lock: {regenerate: uv lock}

# A command to run when a node needs you, or when a drain pauses or ends. It gets JSON on standard input.
# notify: [./tell-me.sh]

# `rootrun publish` and `rootrun sync` find GitHub, Gitea or Forgejo from your remote.
# Agents act only on the comments of people who can write to the repository, and of the accounts in `trust`.
# forge: {trust: ["review-bot[bot]"]}

# Extra tools for models that rootrun calls through an API.
# scripts: {unit_tests: uv run pytest}
# mcp: {browser: {command: [npx, "@playwright/mcp", --headless, --isolated], roles: [specialist]}}

# The hook, setup and a model's shell run in a sandbox if one is available.
# Set `sandbox` to `required` to refuse to run without one. Use `confine` to adjust what it allows.
# sandbox: auto
# confine: {network: true, writable: [~/.pub-cache], readable: [], hidden: [~/secrets]}

# Regular expressions that no added line or commit message may match.
# Known API key formats are refused too, unless you make this list empty.
# forbid: ['pytest\.mark\.skip', 'DO NOT COMMIT']
