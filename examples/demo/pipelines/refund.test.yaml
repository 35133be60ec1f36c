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

  - name: an order's number is not an amount
    steps:
      - user: I want a refund for order 87
      - bot: How much should we refund?
      - user: 12,50 €
      - bot: Your refund of 12.5 is approved.

  - name: 5k is not 5, and an answer with two meanings is asked about
    steps:
      - user: Refund 5k
      - bot: How much should we refund?
      - user: "5.000"
      - bot: Write 5 or 5000
      - user: "5000"
      - task: { title: Refund of 5000 }

  - name: a sentence that only mentions a refund approves nothing
    steps:
      - user: I do not want a refund of 40
      - bot: How much should we refund?
      - wait: 1h
      - user: Refund -40
      - expect: { status: waiting, path: [read_request, ask_amount] }

  - name: a manager cannot approve an empty amount
    steps:
      - user: Can I get a refund of $300?
      - decide: { outcome: approve, fields: { amount: null }, refused: true }
      - task: { title: Refund of 300 }

  - name: an amount from the inbox or the API is used
    steps:
      - start: { input: Order 87, state: { amount: 300 } }
      - task: { title: Refund of 300 }
