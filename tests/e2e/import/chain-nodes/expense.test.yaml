tests:
  - name: a small one is booked at once
    steps:
      - start: { state: { amount: 20, receipt: two coffees } }
      - model: { sees: [Read two coffees, "{# is not", Never guess.], answer: { category: food, lines: [a, b], trigger: read } }
      - expect:
          status: completed
          path: [Read_receipt, PRICE, PRICE.approved, BOOK, PAID]
          output: { result: entry for 40 }
  - name: a large one is reviewed with its form
    steps:
      - start: { state: { amount: 90, receipt: a chair } }
      - model: { answer: { category: office, lines: [a], trigger: read } }
      - task: { roles: [finance], instructions: "office: 180, no remark", outcomes: [approved, denied] }
      - expect: { state: { own_result: 1 lines } }
      - decide: { outcome: approved, fields: { budget: travel }, refused: true }
      - decide: { outcome: approved, fields: { budget: ops } }
      - expect: { status: completed, state: { budget: ops, own_result: entry for 180 } }
  - name: a review lasts a day
    steps:
      - start: { state: { amount: 90, receipt: a chair } }
      - model: { answer: { category: office, lines: [a], trigger: read } }
      - wait: 23h
      - expect: { status: waiting }
      - wait: 1h
      - expect: { path: [Read_receipt, PRICE, PRICE.approved, REVIEW, REVIEW.task, REFUSED] }
  - name: code leaves early by calling trigger
    steps:
      - start: { state: { amount: 0, receipt: nothing } }
      - model: { answer: { category: none, lines: [], trigger: read } }
      - expect: { path: [Read_receipt, PRICE, REFUSED], output: { result: open } }
  - name: a failed child takes the failure trigger
    steps:
      - start: { state: { amount: 6.5, receipt: tea } }
      - model: { answer: { category: food, lines: [], trigger: read } }
      - expect: { path: [Read_receipt, PRICE, PRICE.approved, BOOK, REFUSED] }
