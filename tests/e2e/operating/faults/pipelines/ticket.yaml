description: A ticket that closes by itself soon after the bot has spoken in it.
triggers:
  - { type: button, label: Help, chats: [LOBBIES], close_after: 2s }
entry_point: greet
nodes:
  - { name: greet, type: terminal, text: "secret of {{ context_info.user_id }}" }
