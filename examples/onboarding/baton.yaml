discord: { token: "${DISCORD_TOKEN}" }
telegram: { token: "${TELEGRAM_BOT_TOKEN}" }
roles:
  moderators: { members: ["discord_role:3003", "telegram:1001"], channels: ["discord:4004", "telegram:-1005005"] }
