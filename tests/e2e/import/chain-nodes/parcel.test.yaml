tests:
  - name: both branches run, and an event's payload reaches the state
    steps:
      - user: { text: A-7, chat: "telegram:1001", as: "1001" }
      - tool: { name: post.print_label, arguments: { order: A-7 }, result: L-1 }
      - event: { name: parcel.collected, payload: { courier: Mia } }
      - bot: Mia has L-1
      - expect:
          status: completed
          path: [read_message, start, pack, label, both, announce, collection, collection.payload, tell, end]
  - name: a wait lasts a day
    steps:
      - user: { text: A-7, chat: "telegram:1001", as: "1001" }
      - tool: { result: L-1 }
      - wait: 24h
      - bot: { text: A-7 is stuck, to: "discord:4004" }
  - name: a failed action takes its own trigger
    steps:
      - user: { text: A-7, chat: "telegram:1001", as: "1001" }
      - tool: { error: out of paper }
      - bot: { text: A-7 is stuck, to: "discord:4004" }
