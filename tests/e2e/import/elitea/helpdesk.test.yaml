tests:
  - name: a printer asks, and state outlives the turn
    steps:
      - user: hi
      - model: { sees: [This is turn 1.], answer: { reason: r, route: Name_ } }
      - bot: What is your name?
      - expect: { state: { scratch: "" } }
      - user: Ada
      - bot: Hello Ada, turn 1
      - user: hi again
      - model: { sees: [This is turn 2.], answer: { reason: r, route: Name_ } }
      - bot: What is your name?
  - name: an interrupt waits before the condition is read
    steps:
      - user: help
      - model: { answer: { reason: r, route: Clarify } }
      - model: With what?
      - bot: With what?
      - user: my printer
      - model: { sees: [my printer], answer: Anything else? }
      - bot: Anything else?
      - user: Done
      - model: { sees: [With what?], answer: { topic: printer, is_urgent: false } }
      - bot: '"topic":"printer"'
      - expect: { status: completed }
  - name: an agent is given its task alone
    steps:
      - user: tides
      - model: { answer: { reason: r, route: Ask_expert } }
      - model: { sees: [You know everything., Explain tides], answer: The moon. }
      - expect: { status: completed, replies: [The moon.] }
