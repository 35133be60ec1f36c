tests:
  - name: the bot answers, staff take over, and the user closes and rates the ticket
    steps:
      - press: { label: Open a ticket, fields: { subject: My licence, details: Where is my key? } }
      - model:
          sees: ["Where is my key?"]
          answer: { trigger: answered, reply: It is under Settings > Licence. }
      - bot: It is under Settings > Licence.
      - rate: bad
      - user: It says that the key has expired.
      - model:
          answer: { trigger: handoff, reply: Let me get a colleague. }
      - task: { title: My licence, roles: [support] }
      - reply: I have renewed it.
      - expect: { open_tickets: 1, open_tasks: 1 }
      - user: /close
      - rate: good
      - expect: { open_tickets: 0, open_tasks: 0 }

  - name: a ticket closes after three days of silence
    steps:
      - press: { label: Open a ticket, fields: { subject: My licence } }
      - model:
          answer: { trigger: answered, reply: It is under Settings > Licence. }
      - wait: 71h
      - expect: { open_tickets: 1 }
      - wait: 1h
      - expect: { open_tickets: 0 }

  - name: a ticket that waits for staff stays open
    steps:
      - press: { label: Open a ticket, fields: { subject: A refund } }
      - model: { fails: unreachable, times: 3 }
      - task: { title: A refund }
      - wait: 7d
      - expect: { open_tickets: 1 }

  - name: outside a ticket, a message starts nothing
    steps:
      - user: Hello
      - expect: { runs: 0 }
