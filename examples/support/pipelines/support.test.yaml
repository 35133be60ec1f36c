tests:
  - name: the documents answer, and a follow-up is read with what came before
    steps:
      - user: How long does shipping take?
      - wait: 2s
      - model:
          sees: ["2 to 4 working days within the EU", "How long does shipping take?"]
          answer: { basis: passages, sources: [1], summary: Shipping time, trigger: answered, reply: "Four days at most." }
      - bot: https://kettle.example/help/shipping#how-long-it-takes
      - user: And is it free?
      - wait: 2s
      - model:
          sees: ["Four days at most.", "free from 50 euros"]
          answer: { basis: passages, sources: [1], summary: Shipping cost, trigger: answered, reply: "From 50 euros, yes." }
      - bot: From 50 euros, yes.
      - expect: { status: completed, path: [screen, answer] }

  - name: what the documents do not say goes to a person, with a summary
    steps:
      - user: Do you ship to Norway?
      - wait: 2s
      - model:
          answer: { basis: none, sources: [], summary: Shipping to Norway, trigger: answered, reply: Probably. }
      - task: { title: Shipping to Norway, roles: [support] }

  - name: a question about one order goes to a person, and then to the leads
    steps:
      - user: Where is order 1182?
      - wait: 2s
      - model:
          answer: { basis: conversation, sources: [], summary: Order 1182 has not arrived, trigger: handoff, reply: Let me get a colleague. }
      - bot: Let me get a colleague.
      - task: { title: Order 1182 has not arrived, roles: [support] }
      - user: Hello?
      - wait: 4h
      - task: { roles: [support, support-leads] }
      - decide: done
      - expect: { status: completed, path: [screen, answer, handoff] }

  - name: a safety matter never reaches the model
    steps:
      - user: My kettle caught fire
      - wait: 2s
      - task: { title: "Safety or legal: My kettle caught fire", priority: urgent }
      - expect: { path: [screen, urgent_handoff] }

  - name: nor does one in other words
    steps:
      - user: It is smoking and smells of burning
      - wait: 2s
      - task: { priority: urgent }

  - name: with the model down, a person is called
    steps:
      - user: Do you ship to Norway?
      - wait: 2s
      - model: { fails: unreachable, times: 3 }
      - task: { title: "Do you ship to Norway?" }
      - expect: { status: waiting, path: [screen, answer, plain_handoff, handoff] }
