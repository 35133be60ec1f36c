discord: { token: "${DISCORD_TOKEN}" }
secrets:
  SHOP_URL: "${SHOP_URL}"
  SHOP_KEY: "${SHOP_KEY}"
  STRIPE_URL: https://api.stripe.com
  STRIPE_KEY: "${STRIPE_KEY}"
  # Of an endpoint that sends `refund.updated` to /hooks/stripe.
  STRIPE_WEBHOOK_SECRET: "${STRIPE_WEBHOOK_SECRET}"
roles:
  billing: { members: ["discord_role:3003"], channels: ["discord:4004"] }
  finance: { members: ["discord_role:3004"], channels: ["discord:4005"] }
