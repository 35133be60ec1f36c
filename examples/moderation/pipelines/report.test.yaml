people:
  ana: [moderators, senior-moderators]
  ben: [senior-moderators]
  "1497549923779084388": [moderators]
tests:
  - name: a warning goes to the member, in the moderator's words
    steps:
      - command: { name: report, fields: { member: "1497549923779084388", what_happened: Posts adverts everywhere } }
      - model: { sees: [Posts adverts everywhere], answer: { severity: normal } }
      - task: { title: Report on 1497549923779084388, outcomes: [dismiss, warn, ban] }
      - decide: { outcome: dismiss, by: "1497549923779084388", refused: true }
      - decide: { outcome: warn, by: ana, fields: { warning: No adverts here. } }
      - bot: { to: "@discord:1497549923779084388", text: No adverts here. }
      - bot: The moderators have dealt with your report.

  - name: a ban needs a second person
    steps:
      - command: { name: report, fields: { member: "1497549923779084388", what_happened: Posted my home address } }
      - model: { answer: { severity: urgent } }
      - wait: 15m
      - task: { priority: urgent, roles: [moderators, senior-moderators] }
      - decide: { outcome: ban, by: ana }
      - decide: { outcome: approve, by: ana, refused: true }
      - decide: { outcome: approve, by: ben }
      - http: { method: PUT, url: /bans/1497549923779084388, status: 204 }
      - expect: { status: completed, path: [triage, review, second_opinion, ban, closed] }

  - name: one reporter's reports on a member make one task
    steps:
      - command: { name: report, as: kim, fields: { member: "1497549923779084388", what_happened: Spam } }
      - model: { answer: { severity: normal } }
      - command: { name: report, as: kim, fields: { member: "1497549923779084388", what_happened: More spam } }
      - bot: This is in progress already.
      - expect: { open_tasks: 1 }

  - name: a member who reports themselves cannot cancel the reports of others
    steps:
      - command: { name: report, as: spammer, fields: { member: "1497549923779084388", what_happened: Nothing } }
      - model: { answer: { severity: low } }
      - command: { name: report, as: lee, fields: { member: "1497549923779084388", what_happened: Threats } }
      - model: { answer: { severity: urgent } }
      - user: { text: /cancel, as: spammer }
      - task: { instructions: Threats, priority: urgent }

  - name: an empty warning is not sent, and a ban that Discord refuses goes back to a person
    steps:
      - command: { name: report, fields: { member: "1497549923779084388", what_happened: Threats } }
      - model: { answer: { severity: urgent } }
      - decide: { outcome: warn, by: ana, fields: { warning: "" }, refused: true }
      - decide: { outcome: ban, by: ana }
      - decide: { outcome: approve, by: ben }
      - http: { status: 403 }
      - task: { node: ban_by_hand }

  - name: a model that talks nonsense does not lose the report
    steps:
      - command: { name: report, fields: { member: "1497549923779084388", what_happened: Rude } }
      - model: { answer: { severity: catastrophic }, times: 3 }
      - task: { priority: normal }
