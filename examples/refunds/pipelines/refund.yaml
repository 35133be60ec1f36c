description: Refunds up to 50 at once. More needs one approver, and over 500 two.
triggers:
  - type: command
    name: refund
    description: Ask for a refund
    form: [order_id, reason]
    # With the user in it, nobody can add to another's request, or learn that there is one.
    key: "{{ context_info.user_id }} {{ order_id }}"
  - type: webhook
    name: refund.settled
    secret: SHOP_WEBHOOK_KEY
    start: false
state:
  order: object
  payment: object
inputs:
  order_id: { type: string, label: Order number, required: true, pattern: "[1-9][0-9]{3,9}" }
  reason: { type: string, label: What went wrong, required: true, multiline: true, max: 1000 }
  amount: { type: number, label: Amount to refund, required: true, min: 0.01 }
entry_point: find_order
nodes:
  # The shop lists only this customer's orders, so nobody can refund another's.
  - name: find_order
    type: http
    http:
      url: "{{ secrets.SHOP_URL }}/customers/{{ context_info.user_id }}/orders?number={{ order_id }}"
      headers: { Authorization: "Bearer {{ secrets.SHOP_KEY }}" }
    transition: price

  - name: price
    type: script
    script:
      updates:
        order: first(result)
        amount: first(result)?.refundable ?? 0
    transition: tier

  - name: tier
    type: router
    routes:
      - { when: "amount <= 0", to: nothing_to_refund }
      - { when: "amount <= 50", to: pay }
    default: review

  - name: review
    type: hitl
    assignee: billing
    title: "Refund {{ amount }} of {{ order.refundable }} on order {{ order_id }}"
    instructions: "{{ context_info.user_name }} says: {{ reason }}"
    form: [amount]
    quorum: "amount > 500 ? 2 : 1"
    remind: 1d
    escalate: { after: 2d, to: finance }
    transitions: { approve: within_order, reject: declined }

  # An approver can type any amount. It must be whole cents, and no more than the order is worth.
  - name: within_order
    type: router
    routes:
      - { when: "amount > order.refundable || amount != round(amount, 2)", to: review }
    default: pay

  # The shop honours Idempotency-Key, which stays the same across retries.
  - name: pay
    type: http
    http:
      method: POST
      url: "{{ secrets.SHOP_URL }}/refunds"
      headers: { Authorization: "Bearer {{ secrets.SHOP_KEY }}" }
      json: { order: order_id, amount: amount }
    idempotent: true
    retry: { attempts: 5, backoff: 10s }
    output: payment
    transitions: { done: on_its_way, error: by_hand, timeout: by_hand }

  - name: on_its_way
    type: send
    text: "Your refund of {{ amount }} is on its way."
    transition: settlement

  - name: settlement
    type: wait
    event: refund.settled
    match: { refund_id: payment.id }
    timeout: 5d
    transitions: { done: refunded, timeout: by_hand }

  - name: by_hand
    type: hitl
    assignee: finance
    title: "Check the refund of {{ amount }} on order {{ order_id }}"
    instructions: "The shop has not confirmed it. Look it up there, and pay it if it is missing."
    priority: high
    notice: "This is taking longer than usual. Our finance team is looking into it."
    transitions: { paid: refunded, reject: declined }

  - name: refunded
    type: terminal
    text: "We have refunded {{ amount }} for order {{ order_id }}."
    output: amount

  - name: declined
    type: terminal
    text: "Sorry, we can't refund order {{ order_id }}."
    status: rejected

  - name: nothing_to_refund
    type: terminal
    text: "I can't find anything to refund on order {{ order_id }} in your account."
    status: rejected
