metadata: { name: parcel, version: 1 }
triggers:
  - { name: chat, type: telegram, config: { bot_token_env: SHOP_BOT } }
blackboard:
  schema:
    chat_id: { type: string, required: true }
    message_text: { type: string, required: true }
    packed: { type: bool, default: false }
    courier: { type: string }
states:
  - { name: start, type: initial, to_nodes: [pack, label] }
  - name: pack
    type: script
    script: { updates: { packed: "true" } }
    to: both
  - name: label
    type: action
    action: { mcp_server: post, tool: print_label, inputs: { order: message_text }, output_path: label, on_error: jammed }
    transitions:
      - { to: both }
      - { trigger: jammed, to: sorry }
  - name: both
    type: wait
    condition: "packed && label != nil"
    to: announce
  - name: announce
    type: emit_event
    emit_event: { event_name: parcel.ready, payload_fields: [label] }
    transitions: [{ trigger: emitted, to: collection }]
  - name: collection
    type: wait
    on_event: parcel.collected
    transitions:
      - { trigger: event_received, to: tell }
      - { trigger: timeout, to: sorry }
  - name: tell
    type: telegram_output
    telegram_output: { chat_id: "{{ bb.chat_id }}", message_text: "{{ courier }} has {{ label }}" }
    transitions: [{ trigger: sent, to: end }]
  - name: sorry
    type: discord_output
    discord_output: { channel_id: "4004", message_text: "{{ message_text }} is stuck" }
    to: end
  - { name: end, type: terminal }
