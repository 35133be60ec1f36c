discord: { token: "${DISCORD_TOKEN}" }
providers:
  default: { base_url: "http://127.0.0.1:11434/v1", model: llama3.2 }
secrets:
  DISCORD_TOKEN: "${DISCORD_TOKEN}" # the bot needs the Ban Members permission
  GUILD_ID: "${DISCORD_GUILD_ID}"
roles:
  moderators: { members: ["discord_role:3003"], channels: ["discord:4004"] }
  senior-moderators: { members: ["discord_role:3004"], channels: ["discord:4005"] }
