description: Opens a private ticket, and calls a person.
triggers:
  - { type: command, name: ticket, description: Open a private ticket, place: thread, form: [subject] }
inputs:
  subject: { type: string, label: What do you need help with?, required: true }
entry_point: staff
nodes:
  - { name: staff, type: hitl, takeover: true, assignee: support, title: "{{ subject }}", transition: END }
