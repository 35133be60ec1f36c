description: A call that must not be repeated, a task, an event, a child, and an event for another pipeline.
state:
  order: integer
entry_point: charge
nodes:
  - name: charge
    type: http
    http: { method: POST, url: "{{ secrets.SHOP }}/charge/{{ order }}" }
    output: receipt
    idempotent: false
    timeout: 3s
    retry: { attempts: 50, backoff: 100ms }
    transitions: { done: approval, error: approval }
  - name: approval
    type: hitl
    assignee: managers
    title: "Order {{ order }}"
    transitions: { approve: payment, reject: END }
  - { name: payment, type: wait, event: paid, match: { order: order }, transition: ship }
  - { name: ship, type: subprocess, subprocess: { name: shipping, inputs: { order: order } }, transition: announce }
  - { name: announce, type: emit_event, emit_event: { name: shipped, payload: { order: order } }, transition: END }
