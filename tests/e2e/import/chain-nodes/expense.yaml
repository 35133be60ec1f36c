apiVersion: chainnodes/v1
kind: Workflow
metadata:
  name: expense
  version: "2.1.0"
  labels: { team: finance }
inputs:
  - { name: amount, type: number, required: true }
outputs:
  - { name: result, type: string }
blackboard:
  schema:
    receipt: { type: string, required: true }
    category: { type: string }
    lines: { type: object }
    result: { type: string, default: open }
    budgets: { type: object, default: [{ value: sales, label: Sales }, { value: ops, label: Operations }] }
states:
  - name: Read receipt
    type: initial
    agent: clerk
    timeout: 1m
    on_timeout: unreadable
    instructions: "Read {{ bb.receipt }}. Set category, and put what was bought into lines. {# is not a comment"
  - name: PRICE
    type: code
    code:
      language: javascript
      code: |
        if (bb.amount <= 0) trigger('invalid');
        bb.result = 'priced';
        return { trigger: 'OK', blackboard_updates: { gross: bb.amount * 2, result: `${bb.lines.length} lines` } };
  - name: REVIEW
    type: hitl
    assignee: finance
    instructions: "{{ category }}: {{ blackboard.gross }}, {{ bb.remark || 'no remark' }}"
    on_timeout: denied
    form_schema:
      type: object
      required: [budget]
      properties:
        budget: { type: string, title: Budget, enum_from_blackboard: budgets }
  - name: BOOK
    type: subprocess
    subprocess:
      process_ref: ledger
      process_version: v1
      input_mappings: { sum: gross }
      output_mappings: { entry: result }
  - { name: PAID, type: terminal }
  - { name: REFUSED, type: terminal }
  - { name: FORGOTTEN, type: terminal }
transitions:
  - { from: Read receipt, to: PRICE, trigger: read }
  - { from: Read receipt, to: REFUSED, trigger: unreadable }
  - { from: PRICE, to: REVIEW, trigger: approved, guard: "bb.gross > 100" }
  - { from: PRICE, to: BOOK, trigger: approved }
  - { from: PRICE, to: REFUSED, trigger: invalid }
  - { from: REVIEW, to: BOOK, trigger: approved }
  - { from: REVIEW, to: REFUSED, trigger: denied }
  - { from: BOOK, to: PAID, trigger: done }
  - { from: BOOK, to: REFUSED, trigger: subprocess_failed }
agents:
  - name: clerk
    rules: [Never guess.]
