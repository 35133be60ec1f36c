# Paths are relative to this file. ${NAME} reads the environment, or a .env file beside this one.
# discord: { token: "${DISCORD_TOKEN}", api_url: "${DISCORD_API_URL:-}" }
# telegram: { token: "${TELEGRAM_BOT_TOKEN}", api_url: "${TELEGRAM_API_URL:-}" }

providers:
  default: { base_url: "${OPENAI_BASE_URL:-https://api.openai.com/v1}", api_key: "${OPENAI_API_KEY:-}", model: "${OPENAI_MODEL:-gpt-6-luna}" }
knowledge:
  docs: { folder: docs, url: "https://kettle.example/help/{path}" }

# A member is "telegram:ID", "discord:ID" or "discord_role:ID", and a channel is where the role's tasks are posted.
roles:
  support: { members: [], channels: [] }
  support-leads: { members: [], channels: [] }
support_role: support
