description: Refunds need billing, and large ones need two of them.
triggers:
  - type: message
    when: "lower(input) contains 'refund'"
state:
  barred: { type: list, default: [] }
inputs:
  amount: { type: number, label: Amount, default: 300, min: 0, required: true }
  method: { type: string, label: Refund to, default: Original card, options: [Original card, Store credit] }
entry_point: read_request
nodes:
  - name: read_request
    type: code
    code:
      language: javascript
      code: |
        const [, amount] = /refund of (\d+)/i.exec(bb.input ?? '') ?? [];
        const [, barred] = /without (\w+)/.exec(bb.input ?? '') ?? [];
        if (amount) bb.amount = Number(amount);
        if (barred) bb.barred = [barred];
        return { trigger: 'done', reasoning: 'Looked for an amount in the message.' };
    transition: manager_approval

  - name: manager_approval
    type: hitl
    assignee: billing
    title: "Refund {{ amount }} EUR"
    instructions: Check the receipt against the order. Shipping is not refunded, and **over 400 EUR** takes two of you.
    form: [amount, method]
    quorum: "amount > 400 ? 2 : 1"
    exclude: barred
    escalate: { after: 45m, to: leads }
    notice: Sorry about that. A manager is looking at it now.
    transitions: { approve: confirm, send_back: ask_more, reject: END }

  - name: confirm
    type: terminal
    text: "We have refunded {{ amount }} EUR."

  - name: ask_more
    type: terminal
    text: Please tell us more.
