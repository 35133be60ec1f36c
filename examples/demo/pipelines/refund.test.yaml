# `baton test pipelines` runs these.
tests:
  - name: a small refund goes through at once
    steps:
      - user: Refund 40 please
      - bot: Your refund of 40 is approved.

  - name: a manager lowers a large refund
    steps:
      - user: Refund 300
      - task: { title: Refund of 300 }
      - decide: { outcome: approve, fields: { amount: 250 } }
      - bot: Your refund of 250 is approved.

  - name: an unclear amount is asked for, and a manager refuses it
    steps:
      - user: Refund 1,200 for order 77
      - bot: How much should we refund?
      - user: "1200"
      - decide: reject
      - bot: Sorry, we cannot refund this.
      - expect: { status: rejected }
