description: Takes an appeal, for which the `ban` pipeline waits.
triggers:
  # On Discord a banned member reaches the bot only through another server that both are in, so make one for appeals.
  - { type: command, name: appeal, description: Appeal against a ban, form: [plea] }
inputs:
  plea: { type: string, label: Why should the ban be lifted?, multiline: true, max: 2000, required: true }
entry_point: lodge
nodes:
  - name: lodge
    type: emit_event
    emit_event:
      name: appeal.lodged
      payload: { member: "context_info.platform + ':' + context_info.user_id", plea: plea }
    transition: lodged

  - name: lodged
    type: terminal
    text: If you were banned in the last 14 days and have not appealed yet, the moderators will look at this.
