state:
  order_id: integer
  patience: { type: string, default: 30d }
entry_point: wait
nodes:
  - name: wait
    type: wait
    event: paid
    match: { order_id: order_id }
    timeout: "{{ patience }}"
    transition: END
    transitions: { timeout: give_up }
  - name: give_up
    type: terminal
