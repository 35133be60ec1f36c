people:
  ana: [moderators, senior-moderators]
  ben: [senior-moderators]
  max: [moderators]
tests:
  - name: a warning goes to the member, who cannot judge their own case
    steps:
      - command: { name: report, target: { text: Buy coins!, by: max }, fields: { why: Adverts } }
      - task: { title: 1 report on a message by max, instructions: Buy coins!, outcomes: [dismiss, delete, warn, time_out, ban] }
      - decide: { outcome: dismiss, by: max, refused: true }
      - decide: { outcome: warn, by: ana, refused: true }
      - decide: { outcome: warn, by: ana, fields: { reason: No adverts here. } }
      - action: delete_message
      - bot: { to: "@web:max", text: No adverts here. }
      - bot: The moderators have dealt with your report.

  - name: reports on one message make one task, which no reporter can cancel
    steps:
      - command: { name: report, as: lee, target: &post { text: You are all fools, by: troll }, fields: { why: Rude } }
      - command: { name: report, as: kim, target: *post, fields: { why: Insults } }
      - command: { name: report, as: kim, target: *post, fields: { why: Still there } }
      - user: { text: /cancel, as: lee }
      - task: { title: 2 reports, instructions: "kim: Insults" }
      - expect: { open_tasks: 1 }

  - name: a timeout lasts as long as the moderator chose
    steps:
      - command: { name: report, target: *post, fields: { why: Insults } }
      - decide: { outcome: time_out, fields: { reason: Be kind., length: 1d } }
      - action: { action: timeout, user: "web:troll", seconds: 86400, reason: Be kind. }
      - action: delete_message
      - bot: { to: "@web:troll", text: You cannot write for 1d }

  - name: a ban needs a second person
    steps:
      - command: { name: report, target: *post, fields: { why: Threats } }
      - decide: { outcome: ban, by: ana, fields: { reason: Threats } }
      - decide: { outcome: approve, by: ana, refused: true }
      - decide: { outcome: approve, by: ben }
      - action: ban
      - action: delete_message
      - bot: { to: "@web:troll", text: decided to ban you }

  - name: what the platform refuses goes back to a person
    steps:
      - command: { name: report, target: *post, fields: { why: Insults } }
      - decide: { outcome: time_out, fields: { reason: Be kind. } }
      - action: { error: Move the bot's role above Members }
      - task: { node: by_hand, instructions: Move the bot's role }
