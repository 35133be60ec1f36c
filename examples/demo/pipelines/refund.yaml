description: Refunds up to 100 go through at once. Larger ones need a billing manager, who may change the amount.
triggers:
  - type: message
    when: "lower(input) contains 'refund'"
state:
  request: string
inputs:
  amount: { type: number, label: Amount, min: 0.01 }
entry_point: read_request
nodes:
  - name: read_request
    type: code
    code:
      language: javascript
      code: |
        bb.request = bb.input;
        // Only a lone, plain figure is taken for the amount: "order 4411, 30" and "12,50" are asked about.
        const figures = bb.input.match(/\d+(?:[.,]\d+)*/g) ?? [];
        if (figures.length !== 1 || !/^\d+(\.\d\d?)?$/.test(figures[0]) || Number(figures[0]) === 0) {
          return { trigger: 'unclear' };
        }
        bb.amount = Number(figures[0]);
        return { trigger: 'clear' };
    transitions: { clear: size_up, unclear: ask_amount }

  - name: ask_amount
    type: ask
    text: How much should we refund?
    output: amount
    transition: size_up

  - name: size_up
    type: router
    routes:
      - when: amount > 100
        to: approval
    default: confirm

  - name: approval
    type: hitl
    assignee: billing-managers
    title: "Refund of {{ amount }}"
    instructions: "{{ context_info.user_name }} wrote: {{ request }}"
    form: [amount]
    notice: A manager has to approve a refund of that size. I will write as soon as they have decided.
    transitions: { approve: confirm, reject: decline }

  - name: confirm
    type: terminal
    text: "Your refund of {{ amount }} is approved."

  - name: decline
    type: terminal
    status: rejected
    text: Sorry, we cannot refund this. Send /human to talk to someone about it.
