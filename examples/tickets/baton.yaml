discord: { token: "${DISCORD_TOKEN}" }
providers:
  default: { base_url: "https://api.openai.com/v1", api_key: "${OPENAI_API_KEY}", model: gpt-6-luna }
roles:
  support: { members: ["discord_role:3003"], channels: ["discord:4004"] }
support_role: support
