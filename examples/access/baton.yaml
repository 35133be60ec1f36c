# Paths are relative to this file. ${NAME} reads the environment, or a .env file beside this one.
# discord: { token: "${DISCORD_TOKEN}", api_url: "${DISCORD_API_URL:-}" }
# telegram: { token: "${TELEGRAM_BOT_TOKEN}", api_url: "${TELEGRAM_API_URL:-}" }

# Your own MCP server, with the tools `grant` and `revoke`. Each takes `user` and `group`, and may be called twice.
mcp:
  directory: { url: "${DIRECTORY_MCP_URL}", headers: { Authorization: "Bearer ${DIRECTORY_TOKEN}" } }

# A member is "telegram:ID", "discord:ID" or "discord_role:ID", and a channel is where the role's tasks are posted.
roles:
  engineers: { members: [], channels: [] }
  security: { members: [], channels: [] }
