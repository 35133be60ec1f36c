# Paths are relative to this file. ${NAME} reads the environment, or a .env file beside this one.
# discord: { token: "${DISCORD_TOKEN}", api_url: "${DISCORD_API_URL:-}" }
# telegram: { token: "${TELEGRAM_BOT_TOKEN}", api_url: "${TELEGRAM_API_URL:-}" }

secrets:
  SHOP_URL: "${SHOP_URL}"
  SHOP_KEY: "${SHOP_KEY}"
  STRIPE_URL: https://api.stripe.com
  STRIPE_KEY: "${STRIPE_KEY}"
  # Of an endpoint that sends `refund.updated` to /hooks/stripe.
  STRIPE_WEBHOOK_SECRET: "${STRIPE_WEBHOOK_SECRET}"

# A member is "telegram:ID", "discord:ID" or "discord_role:ID", and a channel is where the role's tasks are posted.
roles:
  billing: { members: [], channels: [] }
  finance: { members: [], channels: [] }
