people:
  ana: [moderators]
  cleo: [moderators]
tests:
  - name: another moderator decides the appeal
    steps:
      - event: &banned
          name: member.banned
          payload: { member: "discord:2002", member_name: Tom, chat: "discord:4005", reason: Threats, moderators: ["web:ana"] }
      - event: { name: appeal.lodged, payload: { member: "discord:2003", plea: Not mine } }
      - expect: { open_tasks: 0 }
      - event: { name: appeal.lodged, payload: { member: "discord:2002", plea: My account was stolen } }
      - task: { title: Tom appeals, instructions: My account was stolen }
      - decide: { outcome: uphold, by: ana, refused: true }
      - decide: { outcome: lift, by: cleo }
      - action: { action: unban, user: "2002", chat: "discord:4005" }
      - bot: { to: "@discord:2002", text: Your ban is lifted }

  - name: after 14 days it is too late
    steps:
      - event: *banned
      - wait: 14d
      - event: { name: appeal.lodged, payload: { member: "discord:2002", plea: Sorry } }
      - expect: { open_tasks: 0 }
