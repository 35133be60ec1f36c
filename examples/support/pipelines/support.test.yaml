tests:
  - name: the FAQ answers, and a follow-up is read with what came before
    steps:
      - user: How long does shipping take?
      - wait: 2s
      - model:
          sees: ["Free from 50 euros", "How long does shipping take?"]
          answer: { summary: Shipping time, trigger: answered, reply: "2 to 4 working days." }
      - bot: 2 to 4 working days.
      - user: And is it free?
      - wait: 2s
      - model:
          sees: ["2 to 4 working days.", "And is it free?"]
          answer: { summary: Shipping cost, trigger: answered, reply: "From 50 euros, yes." }
      - expect: { status: completed, path: [screen, answer], replies: ["2 to 4 working days.", "From 50 euros, yes."] }

  - name: a question about one order goes to a person, and then to the leads
    steps:
      - user: Where is order 1182?
      - wait: 2s
      - model:
          answer: { summary: Order 1182 has not arrived, trigger: handoff, reply: Let me get a colleague. }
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
