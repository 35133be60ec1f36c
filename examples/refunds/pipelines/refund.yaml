description: Refunds up to 50 at once, through Stripe. More needs an approver, and over 500 one from each of billing and finance.
triggers:
  - type: command
    name: refund
    description: Ask for a refund
    form: [order_id, reason]
    # With the user in it, nobody can add to another's request, or learn that there is one.
    key: "{{ context_info.user_id }} {{ order_id }}"
  - type: webhook
    name: stripe
    secret: STRIPE_WEBHOOK_SECRET
    start: false
state:
  order: object
  refund: object
inputs:
  order_id: { type: string, label: Order number, required: true, pattern: "[1-9][0-9]{3,9}" }
  reason: { type: string, label: What went wrong, required: true, multiline: true, max: 1000 }
  amount: { type: number, label: Amount to refund, required: true, min: 0.01 }
  why_not: { type: string, label: What the customer is told, required: true, max: 500 }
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
    assignee: [billing, finance]
    title: "Refund {{ amount }} of {{ order.refundable }} on order {{ order_id }}"
    instructions: "{{ context_info.user_name }} says: {{ reason }}"
    form: [amount]
    forms: { reject: [why_not] }
    quorum: "amount > 500 ? { billing: 1, finance: 1 } : 1"
    remind: 1d
    transitions: { approve: within_order, reject: declined }

  # An approver can type any amount. It must be whole cents, and no more than the order is worth.
  - name: within_order
    type: router
    routes:
      - { when: "amount > order.refundable || amount != round(amount, 2)", to: review }
    default: pay

  # Stripe honours Idempotency-Key, which stays the same across retries.
  - name: pay
    type: http
    http:
      url: "{{ secrets.STRIPE_URL }}/v1/refunds"
      headers: { Authorization: "Bearer {{ secrets.STRIPE_KEY }}" }
      urlencoded:
        payment_intent: order.payment_intent
        amount: int(amount * 100)
        metadata: { order_id: order_id }
    idempotent: true
    retry: { attempts: 5, backoff: 2s }
    output: refund
    transitions: { done: on_its_way, error: by_hand, timeout: by_hand }

  - name: on_its_way
    type: send
    text: "Your refund of {{ amount }} is on its way."
    transition: status

  - name: status
    type: router
    routes:
      - { when: "refund.status == 'succeeded'", to: refunded }
      - { when: "refund.status == 'pending'", to: settlement }
    default: by_hand

  - name: settlement
    type: wait
    event: stripe
    match: { data.object.id: refund.id }
    timeout: 5d
    transitions: { done: note_update, timeout: by_hand }

  - name: note_update
    type: script
    script:
      updates: { refund: result.data.object }
    transition: status

  - name: by_hand
    type: hitl
    assignee: finance
    title: "Check the refund of {{ amount }} on order {{ order_id }}"
    instructions: "Stripe has not confirmed it. Look up {{ order.payment_intent }} there, and pay it if it is missing."
    priority: high
    forms: { reject: [why_not] }
    notice: "This is taking longer than usual. Our finance team is looking into it."
    transitions: { paid: refunded, reject: declined }

  - name: refunded
    type: terminal
    text: "We have refunded {{ amount }} for order {{ order_id }}."
    output: amount

  - name: declined
    type: terminal
    text: "Sorry, we can't refund order {{ order_id }}: {{ why_not }}"
    status: rejected

  - name: nothing_to_refund
    type: terminal
    text: "I can't find anything to refund on order {{ order_id }} in your account."
    status: rejected
