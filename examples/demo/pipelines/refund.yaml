description: Refunds up to 100 go through at once. Larger ones need a billing manager, who may change the amount.
triggers:
  - type: message
    when: "lower(input) contains 'refund'"
state:
  request: string
inputs:
  amount: { type: number, label: Amount, required: true, min: 0.01 }
entry_point: read_request
nodes:
  - name: read_request
    type: code
    code:
      language: javascript
      code: |
        bb.request = bb.input ?? '';
        // A run that is started from the inbox or the API can come with its amount.
        if (bb.amount != null) return { trigger: 'clear' };

        // Money moves on this, so the whole message must be a request for one plain amount. A figure anywhere else
        // may be an order's number, or mean more than it shows, as "5k" does. Those are asked about.
        const opening = /(please |(can i (get|have)|i (want|need|would like)|i['’]d like) a )?refund(:| me| of)? /;
        const figure = /[$€£]?(?<amount>(0|[1-9]\d{0,8})(\.\d\d?)?)( ?([$€£]|eur|euros|usd|dollars))?/;
        const request = new RegExp(`^${opening.source}${figure.source}(,? please)?[.!?]?$`);
        const amount = Number(bb.request.toLowerCase().trim().replace(/\s+/g, ' ').match(request)?.groups.amount);
        if (!(amount > 0)) return { trigger: 'unclear' };
        bb.amount = amount;
        return { trigger: 'clear' };
    transitions: { clear: size_up, unclear: ask_amount }

  - name: ask_amount
    type: ask
    text: How much should we refund? If you do not want a refund, send /cancel.
    output: amount
    timeout: 1h
    transitions: { done: size_up, timeout: END }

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
    instructions: "{% if request %}{{ context_info.user_name }} wrote: {{ request }}{% endif %}"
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
