description: Opens a private ticket, answers what it can, and calls a person for the rest.
triggers:
  - { type: button, label: Open a ticket, chats: ["discord:4005"], text: Need help?, form: [subject, details] }
  - type: message
inputs:
  subject: { type: string, label: Subject, required: true }
  details: { type: string, label: What happened?, multiline: true }
entry_point: answer
nodes:
  - name: answer
    type: prompt
    instructions: |
      You help the users of Kettle, an app whose licence key is under Settings > Licence. That is all that you know.
      Choose `answered` if it settles the matter, and `handoff` if it does not or they ask for a person.
    input: [messages]
    reply: true
    feedback: true
    transitions: { answered: END, handoff: staff, error: staff }
  - { name: staff, type: hitl, takeover: true, assignee: support, title: "{{ subject }}", transition: END }
