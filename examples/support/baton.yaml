telegram: { token: "${TELEGRAM_BOT_TOKEN}" }
providers:
  default: { base_url: "https://api.openai.com/v1", api_key: "${OPENAI_API_KEY}", model: gpt-6-luna }
knowledge:
  docs: { folder: docs, url: "https://kettle.example/help/{path}" }
roles:
  support: { members: ["telegram:1001", "telegram:1002"], channels: ["telegram:-1005005"] }
  support-leads: { members: ["telegram:1003"] }
support_role: support
