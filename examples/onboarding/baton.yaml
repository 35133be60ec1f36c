# Paths are relative to this file. ${NAME} reads the environment, or a .env file beside this one.
# discord: { token: "${DISCORD_TOKEN}", api_url: "${DISCORD_API_URL:-}" }
# telegram: { token: "${TELEGRAM_BOT_TOKEN}", api_url: "${TELEGRAM_API_URL:-}" }

# A member is "telegram:ID", "discord:ID" or "discord_role:ID", and a channel is where the role's tasks are posted.
roles:
  moderators: { members: [], channels: [] }
