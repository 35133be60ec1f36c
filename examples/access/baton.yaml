telegram: { token: "${TELEGRAM_BOT_TOKEN}" }
# Your own MCP server, with the tools `grant` and `revoke`. Each takes `user` and `group`, and may be called twice.
mcp:
  directory: { url: "${DIRECTORY_MCP_URL}", headers: { Authorization: "Bearer ${DIRECTORY_TOKEN}" } }
roles:
  engineers: { members: ["telegram:1001", "telegram:1002", "telegram:1003"] }
  security: { members: ["telegram:1003", "telegram:1004"], channels: ["telegram:-1005005"] }
