tests:
  - name: on Discord, accepting the rules gives the role
    steps:
      - join: discord:4005
      - bot: Do you accept these rules?
      - user: { text: Accept, chat: "discord:4005" }
      - action: { action: add_role, role: "3005" }
      - bot: You can see every channel now.

  - name: on Telegram, it approves the request
    steps:
      - join: telegram:-1007007
      - user: { text: Accept, chat: "telegram:-1007007" }
      - action: approve_join

  - name: silence declines it
    steps:
      - join: telegram:-1007007
      - wait: 1d
      - action: decline_join

  - name: a refusal goes to the moderators
    steps:
      - join: discord:4005
      - user: { text: Accept, chat: "discord:4005" }
      - action: { error: Move the bot's role above Members }
      - task: { instructions: Move the bot's role above Members }
      - decide: try_again
      - action: add_role
