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

  - name: reports on one member make one task
    steps:
      - command: { name: report, as: kim, fields: { member: "1497549923779084388", what_happened: Spam } }
      - model: { answer: { severity: normal } }
      - command: { name: report, as: lee, fields: { member: "1497549923779084388", what_happened: More spam } }
      - bot: This is in progress already.
      - expect: { open_tasks: 1 }

  - name: a model that talks nonsense does not lose the report
    steps:
      - command: { name: report, fields: { member: "1497549923779084388", what_happened: Rude } }
      - model: { answer: { severity: catastrophic }, times: 3 }
      - task: { priority: normal }
