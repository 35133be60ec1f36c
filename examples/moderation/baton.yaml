discord: { token: "${DISCORD_TOKEN}" }
roles:
  moderators: { members: ["discord_role:3003"], channels: ["discord:4004"] }
  senior-moderators: { members: ["discord_role:3004"], channels: ["discord:4005"] }
