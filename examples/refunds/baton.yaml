discord: { token: "${DISCORD_TOKEN}" }
secrets:
  SHOP_URL: "${SHOP_URL}"
  SHOP_KEY: "${SHOP_KEY}"
  SHOP_WEBHOOK_KEY: "${SHOP_WEBHOOK_KEY}"
roles:
  billing: { members: ["discord_role:3003"], channels: ["discord:4004"] }
  finance: { members: ["discord_role:3004"], channels: ["discord:4005"] }
