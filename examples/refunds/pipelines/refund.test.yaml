people:
  maria: [billing]
  omar: [billing]
  noor: [billing]
  fay: [finance]
tests:
  - name: a small refund is paid at once, and confirmed by the webhook
    steps:
      - command: { name: refund, fields: { order_id: "1182", reason: The lid is cracked } }
      - http: { url: "/customers/customer/orders?number=1182", body: [{ refundable: 39.9, payment_intent: pi_1 }] }
      - http: { method: POST, url: /v1/refunds, sent: "payment_intent=pi_1&amount=3990&", body: { id: re_1, status: pending } }
      - bot: Your refund of 39.9 is on its way.
      - webhook: { name: stripe, payload: { data: { object: { id: re_other, status: succeeded } } } }
      - expect: { status: waiting }
      - webhook: { name: stripe, payload: { data: { object: { id: re_1, status: succeeded } } } }
      - bot: We have refunded 39.9 for order 1182.
      - expect: { status: completed, output: 39.9 }

  - name: a large refund needs billing and finance, and neither may be the customer
    steps:
      - command: { name: refund, as: omar, fields: { order_id: "2001", reason: Never arrived } }
      - http: { body: [{ refundable: 900 }] }
      - task: { title: Refund 900 of 900 on order 2001, quorum: 2 }
      - decide: { outcome: approve, by: omar, refused: true }
      - decide: { outcome: approve, by: maria }
      - decide: { outcome: approve, by: noor }
      - expect: { open_tasks: 1 }
      - decide: { outcome: approve, by: fay }
      - http: { sent: amount=90000, body: { id: re_2, status: succeeded } }
      - bot: We have refunded 900

  - name: lowering the amount lowers the quorum
    steps:
      - command: { name: refund, fields: { order_id: "2002", reason: One of three is dented } }
      - http: { body: [{ refundable: 900 }] }
      - decide: { outcome: approve, by: maria, fields: { amount: 300 } }
      - http: { sent: amount=30000, body: { id: re_3, status: pending } }
      - bot: Your refund of 300

  - name: more than the order is worth goes back for review
    steps:
      - command: { name: refund, fields: { order_id: "2003", reason: Late } }
      - http: { body: [{ refundable: 80 }] }
      - decide: { outcome: approve, fields: { amount: 400 } }
      - task: { title: Refund 400 of 80 }
      - decide: { outcome: reject, refused: true }
      - decide: { outcome: reject, fields: { why_not: It came on time. } }
      - bot: "Sorry, we can't refund order 2003: It came on time."
      - expect: { status: rejected }

  - name: somebody else's order is not found
    steps:
      - command: { name: refund, fields: { order_id: "3001", reason: Worth a try } }
      - http: { body: [] }
      - expect: { status: rejected, path: [find_order, price, tier, nothing_to_refund] }

  - name: a stranger does not learn of a request, or join it
    steps:
      - command: { name: refund, fields: { order_id: "2004", reason: Late } }
      - http: { body: [{ refundable: 80 }] }
      - command: { name: refund, as: zed, fields: { order_id: "2004", reason: Curious } }
      - http: { url: /customers/zed/, body: [] }
      - bot: I can't find anything to refund

  - name: neither an empty amount nor a part of a cent is paid
    steps:
      - command: { name: refund, fields: { order_id: "2005", reason: Late } }
      - http: { body: [{ refundable: 80 }] }
      - decide: { outcome: approve, fields: { amount: null }, refused: true }
      - decide: { outcome: approve, fields: { amount: 26.6667 } }
      - task: { title: Refund 26.6667 of 80 }

  - name: a payment is retried, and finance steps in when no webhook comes
    steps:
      - command: { name: refund, fields: { order_id: "1183", reason: Leaks } }
      - http: { body: [{ refundable: 20 }] }
      - http: { status: 503 }
      - http: { fails: no_answer }
      - http: { body: { id: re_4, status: pending } }
      - wait: 5d
      - task: { node: by_hand, roles: [finance] }
      - decide: paid
      - bot: We have refunded 20

  - name: a refund that fails later goes to finance
    steps:
      - command: { name: refund, fields: { order_id: "1184", reason: Leaks } }
      - http: { body: [{ refundable: 20 }] }
      - http: { body: { id: re_5, status: pending } }
      - webhook: { name: stripe, payload: { data: { object: { id: re_5, status: failed } } } }
      - task: { node: by_hand }
