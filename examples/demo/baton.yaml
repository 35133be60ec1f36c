# Paths are relative to this file. ${NAME} reads the environment, or a .env file beside this one.
pipelines: pipelines
data_dir: .baton
web: { listen: "127.0.0.1:8080" }

# discord: { token: "${DISCORD_TOKEN}", api_url: "${DISCORD_API_URL:-}" }
# telegram: { token: "${TELEGRAM_BOT_TOKEN}", api_url: "${TELEGRAM_API_URL:-}" }

# With a model, assistant.yaml can take the place of pipelines/welcome.yaml.
# providers: { default: { base_url: "${OPENAI_BASE_URL:-https://api.openai.com/v1}", api_key: "${OPENAI_API_KEY:-}", model: "${OPENAI_MODEL:-gpt-6-luna}" } }

# Who may decide. A member is "telegram:ID", "discord:ID" or "discord_role:ID". Cards go to the role's `channels`, or
# else to its members' direct messages. An admin can also give roles in the inbox, or with `baton user add`.
roles:
  billing-managers: { members: [] }
  support: { members: [] }

# Whom /human calls.
support_role: support
